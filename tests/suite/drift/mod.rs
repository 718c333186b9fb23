//! Drift: predictions against what Flux's own libraries do.

mod edits;
mod foretold;
mod harness;
mod health;
mod helm;
mod judge;
mod lab;
mod libraries;
mod manifests;
mod next;
mod observed;
mod random;
mod replay;
mod restarts;
mod rivals;
mod secrets;
mod sources;
mod trees;
