//! One Kustomization or HelmRelease, before and after a change.

use std::sync::OnceLock;

use super::mask::Mask;
use super::side::Deployer;
use crate::drift::Reconciler;

/// One deployer, as it is and as it will be.
pub struct Pair<'p> {
    pub before: Option<&'p Deployer<'p>>,
    pub after: &'p Deployer<'p>,
    pub reconciler: Reconciler,
    /// A HelmRelease is upgraded, and does not only correct drift.
    pub is_upgraded: bool,
    pub mask: OnceLock<Mask>,
}
