//! Rules on what only a cluster shows.

use super::{Context, Output};

pub fn check(_context: &Context<'_>, _output: &mut Output) {}
