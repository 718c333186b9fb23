//! Drift: predictions against what Flux's own libraries do.

mod edits;
mod harness;
mod helm;
mod judge;
mod lab;
mod libraries;
mod manifests;
mod random;
mod restarts;
mod rivals;
