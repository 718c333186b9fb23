//! What `fix`, `plan` and `notes` print.

pub mod fix;
