//! Objects, their origins and references, the installed versions, and what could not be read.

mod cluster;
mod file;
mod gap;
mod identity;

pub use cluster::*;
pub use file::{FileId, FileKind, Location, SourceFile};
pub use gap::Gap;
pub use identity::{ObjectRef, split_api_version};
