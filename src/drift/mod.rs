//! What Flux will do about a field that someone else wrote. No I/O.

pub mod substitute;
