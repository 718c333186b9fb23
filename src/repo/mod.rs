//! Walking, rendering and writing files.

pub mod render;
