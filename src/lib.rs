//! Audits Flux repositories and clusters for removed APIs, version skew and drift.
//!
//! The command line and its JSON output are the interface. The library only lets another program run it.

// A module imports only those above it.
mod yaml;

mod shell;

mod catalog;

mod inventory;

mod finding;

mod cluster;
mod repo;

mod drift;

mod build;

mod diff;

mod rules;

mod baseline;
mod config;

mod fix;
mod plan;

mod report;

mod cli;

pub use cli::run;
