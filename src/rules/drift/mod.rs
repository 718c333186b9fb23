//! Rules on drift.

use super::{Context, Output};

pub fn check(_context: &Context<'_>, _output: &mut Output) {}
