//! Objects, their origins and references, the installed versions, and what could not be read.

mod cluster;
mod file;
mod gap;
mod graph;
mod identity;
mod place;
mod repository;
pub mod usage;

pub use cluster::*;
pub use file::{FileId, FileKind, Location, STDIN, SourceFile};
pub use gap::Gap;
pub use graph::{Build, BuildId, Graph, kustomization, reachable};
pub use identity::{ObjectRef, split_api_version};
pub use place::Place;
pub use repository::{Checkout, Repository, normalise_remote};
