//! Walking, rendering and writing files.

mod checkout;
pub mod render;
mod walk;
pub mod write;

pub use walk::{ScanOptions, relative_path, scan};
