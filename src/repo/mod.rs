//! Walking, reading and writing files.

mod checkout;
mod export;
pub mod files;
pub mod program;
mod revision;
mod walk;
pub mod write;

pub use checkout::WorkTree;
pub use checkout::around as checkout_around;
pub use export::Export;
pub use revision::scan_revision;
pub use walk::{ScanOptions, absent_paths, enclosing_project, regular_files, relative_path, scan};
