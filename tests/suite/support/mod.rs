//! What the tests share.

pub mod git;
pub mod server;
mod workspace;

pub use workspace::{Run, Workspace, project_path};
