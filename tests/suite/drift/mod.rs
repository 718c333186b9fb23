//! Drift: predictions against what Flux's own libraries do.

mod harness;
mod libraries;
