//! Walking, rendering and writing files.

mod checkout;
pub mod program;
pub mod render;
mod revision;
mod walk;
pub mod write;

pub use revision::scan_revision;
pub use walk::{ScanOptions, relative_path, scan};
