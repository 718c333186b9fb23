//! The drift benchmark.

use crate::Options;
use crate::measure::Row;

pub fn run(_options: &Options) -> Vec<Row> {
    Vec::new()
}
