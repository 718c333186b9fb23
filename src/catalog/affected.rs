//! Whom a row of the behaviour tables hits, as data.

use serde::Deserialize;

use super::condition::{Condition, Pattern};
use crate::yaml::Node;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Affected {
    /// The objects of this Flux kind. Without it, `mentions` must say what to look for.
    pub kind: Option<String>,
    /// Objects of any kind, or with `file` or `text` those files, that have this word.
    pub mentions: Option<String>,
    /// The documents of the files whose name matches.
    pub file: Option<Pattern>,
    /// Each match in a file of any format. `when` then tests the matched text.
    pub text: Option<Pattern>,
    /// The arguments that this controller is given. `when` then tests each.
    pub argument_of: Option<String>,
    /// A finding points at the field of the first.
    #[serde(default)]
    pub when: Vec<Condition>,
    /// The object's Secret has one of these keys.
    #[serde(default)]
    pub secret_has: Vec<String>,
    /// The object's Secret lacks one of these keys.
    #[serde(default)]
    pub secret_lacks: Vec<String>,
    /// The field that names that Secret, if not `spec.secretRef.name`.
    secret_named_by: Option<String>,
    /// What must be so besides, outside the object.
    #[serde(default)]
    pub only_if: Vec<Circumstance>,
    /// It hits nearly every object of the kind, so one finding stands for all.
    #[serde(default)]
    pub once: bool,
    /// What the conditions cannot tell. The finding says it, and is no error.
    pub doubt: Option<String>,
    /// Building may undo it, so it is an error only in an exact build.
    #[serde(default)]
    pub needs_build: bool,
    pub set: Option<Assignment>,
    /// A field that `fix --unsafe` deletes.
    pub delete: Option<String>,
}

impl Affected {
    pub fn reads_secret(&self) -> bool {
        !self.secret_has.is_empty() || !self.secret_lacks.is_empty()
    }

    pub fn secret_of<'n>(&self, object: &'n Node) -> Option<&'n str> {
        object.str_at(self.secret_named_by.as_deref().unwrap_or("spec.secretRef.name"))
    }
}

/// A fact that lies outside the affected object.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Circumstance {
    /// The cluster has such an object.
    With(Related),
    Without(Related),
    /// A Flux Kustomization that applies the object, or builds the file, passes these tests.
    AppliedBy(Vec<Condition>),
    /// One of the controller's arguments matches.
    Argument {
        controller: String,
        like: Pattern,
    },
    /// One value of the object is not the other, and both are set.
    Differs {
        field: String,
        from: String,
    },
    /// A value of the field is the dotted path of something that is set within the other field.
    PathIn {
        field: String,
        within: String,
    },
    /// The text of a file that the field names matches.
    FileAt {
        field: String,
        like: Pattern,
    },
    /// No scanned file that has the word matches.
    Nowhere {
        mentions: String,
        like: Pattern,
    },
    /// The cluster's bindings for the account of this Deployment are known, and none grants that.
    Denied {
        verb: String,
        resource: String,
    },
    /// The Kustomization's build is empty, with or without a kustomization file.
    BuildsNothing {
        from_file: bool,
    },
    /// No chart gives the object, so kustomize-controller may be the one that applies it.
    NotFromChart,
    /// The HelmRelease's chart was not rendered exactly, so the rules on charts cannot answer for it.
    NotRendered,
    /// No FluxInstance has the operator set up object-level identity.
    NoOperatorIdentity,
    /// Nothing but Flux's own manifests grants its controller `create` on serviceaccounts/token.
    NoTokenPermission,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Related {
    pub kind: String,
    /// The field of the first object that names it. Without this, any of the kind counts.
    pub named_by: Option<String>,
    #[serde(default)]
    pub when: Vec<Condition>,
    /// An object that this one leads to in turn.
    pub with: Option<Box<Related>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    pub field: String,
    pub value: Node,
    pub safe: bool,
}
