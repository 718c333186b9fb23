//! What each cluster applies.

use serde::Serialize;

/// Of each cluster's Flux Kustomizations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BuildCounts {
    pub built: usize,
    pub failed: usize,
    /// Not built, or only in part. A note or a gap says why.
    pub skipped: usize,
}

#[derive(Debug, Default)]
pub struct Applied {
    counts: BuildCounts,
}

impl Applied {
    pub fn counts(&self) -> BuildCounts {
        self.counts
    }
}
