//! Repositories: what `audit` finds in them, what `fix` makes of them, and the plans and notes for them.

mod apis;
mod behaviour_rows;
mod behaviours;
pub mod build_limits;
pub mod builds;
mod catalog;
mod checkouts;
mod docs;
mod every_kind;
mod faults;
mod fix_accepted;
mod fix_bytes;
mod fix_patches;
mod fix_proof;
mod fix_units;
mod fix_writes;
mod installs;
pub mod manifests;
mod operator;
mod plans;
mod rehearsal;
mod rule_fixtures;
mod skew;
mod variables;
