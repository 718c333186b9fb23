//! The applies that a cluster is asked about, and what it says.

use serde_json::Value;

/// One object, as its controller would send it.
pub struct Trial {
    /// Its tree, its Kustomization or HelmRelease, and its position there.
    pub address: [usize; 3],
    pub object: Value,
    /// The namespace to use if the object names none.
    pub namespace: String,
    pub manager: &'static str,
    pub is_server_side: bool,
    /// It is only created, and left alone once it exists.
    pub is_only_created: bool,
}

#[derive(Debug)]
pub enum Answer {
    Accepted,
    /// The message may quote the object.
    Refused {
        field: Option<String>,
        message: String,
    },
    /// The server lacks its kind or its namespace, which the same commit may bring.
    Premature,
    Unanswered(String),
}

#[derive(Debug, Default)]
pub struct DryRun {
    /// Each with the address of its [`Trial`].
    pub answers: Vec<([usize; 3], Answer)>,
    /// The objects that hold a value which is not known.
    pub left_out: usize,
}
