//! What the tests share.

pub mod git;
pub mod server;
mod text;
mod workspace;

pub use text::{FORMATS, utf16, words};
pub use workspace::{Run, Workspace, project_path};
