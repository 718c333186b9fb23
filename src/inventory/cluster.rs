//! What was read from one cluster.

use super::gap::Gap;
use crate::yaml::Node;

#[derive(Debug, Default)]
pub struct Cluster {
    /// The kubeconfig context, or the name recorded in a snapshot.
    pub name: String,
    /// The API server's `gitVersion`.
    pub kubernetes: Option<String>,
    /// The CRDs of Flux, the Flux Operator and Flux v1, without their schemas.
    pub crds: Vec<Node>,
    /// Deployments that run a Flux controller or belong to a Flux installation, in any namespace.
    pub controllers: Vec<Node>,
    /// Objects of those CRDs, read at the storage version, each with `apiVersion` and `kind`.
    pub flux_objects: Vec<Node>,
    pub gaps: Vec<Gap>,
}
