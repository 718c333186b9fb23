//! Tests of the built binary, as one program so that they link once.

mod charts;
mod ci;
mod cluster;
mod diff;
mod drift;
mod git;
mod plan;
mod support;
