//! Walking, reading and writing files.

mod checkout;
pub mod files;
pub mod program;
mod revision;
mod walk;
pub mod write;

pub use checkout::WorkTree;
pub use checkout::around as checkout_around;
pub use revision::Revision;
pub use walk::{ScanOptions, absent_paths, enclosing_project, regular_files, relative_path, scan};
