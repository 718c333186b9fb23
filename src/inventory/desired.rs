//! What Git says each live Kustomization should hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::BuiltObject;
use super::cluster::{ObjectKey, Packed, Sensitive};
use super::gap::Gap;

#[derive(Debug, Default)]
pub struct Desired {
    /// By the cluster's position and the Kustomization. Only renders that agree with the inventory are here.
    pub renders: BTreeMap<(usize, ObjectKey), Render>,
    /// For each Kustomization whose source is at hand but could not be rendered.
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Render {
    /// Normalised as Flux applies them, with secret values withheld as they are in the live objects.
    pub objects: BTreeMap<ObjectKey, Packed>,
    /// The pieces of each object that were made from a variable's value, perhaps by changing it.
    pub inserted: BTreeMap<ObjectKey, Vec<Sensitive>>,
    /// A numbered placeholder means the same here as in the live objects.
    pub placeholders_agree: bool,
    /// The same objects as they were built, secrets and all, for a newer build to be compared with.
    pub built: BTreeMap<ObjectKey, Arc<BuiltObject>>,
    /// Generated Secrets, each by the name that it has here and the one that Flux, decrypting, gives it.
    pub renames: Vec<(String, String)>,
    /// The applied revision was not at hand, so files on disk stood in for it.
    pub is_presumed: bool,
}
