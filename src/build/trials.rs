//! The requests with which the controllers would apply one cluster's tree.

use serde_json::{Value, json};

use super::post_build::as_applied;
use crate::drift::{KUSTOMIZE_PREFIX, release_of};
use crate::inventory::{Applier, Inventory, State, Trial, hook_events, release_namespace};
use crate::yaml::{Node, Unknown};

/// The trials for a cluster that was read, and how many objects are left out since a value in them is not known.
pub fn trials(inventory: &Inventory<'_>, cluster: usize) -> (Vec<Trial>, usize) {
    let (mut trials, mut left_out): (Vec<Trial>, usize) = (Vec::new(), 0);
    let install = &inventory.installs[cluster];
    let trees = inventory.applied.trees.iter().enumerate().filter(|(_, tree)| tree.install == Some(cluster));
    for (in_trees, tree) in trees {
        for (in_tree, by @ Applier { kustomization, .. }) in tree.appliers().enumerate() {
            let definition: &Node = &kustomization.definition.node;
            if kustomization.is_remote || matches!(kustomization.state, State::Failed(_)) {
                continue;
            }
            for object in by.objects() {
                let policy = |name: &str| {
                    let policy = object.node().at("metadata.annotations").get(&format!("{KUSTOMIZE_PREFIX}{name}"));
                    policy
                        .and_then(Node::as_str)
                        .filter(|_| !kustomization.is_release())
                        .unwrap_or_default()
                        .to_lowercase()
                };
                // Helm deletes a hook before it makes it again.
                if policy("ssa") == "ignore"
                    || policy("reconcile") == "disabled"
                    || hook_events(object.node()).is_some()
                {
                    continue;
                }
                let text: &str = &object.shared().text;
                if Unknown::Unresolved.is_in(text)
                    || text.contains("ENC[AES")
                    || (kustomization.is_release() && !kustomization.is_exact)
                {
                    left_out += 1;
                    continue;
                }
                let sent: Option<Value> = match kustomization.is_release() {
                    true => Some(json!(object.node())),
                    false => as_applied(object.node(), definition, &release_of(install)),
                };
                let is_crd: bool = object.node().str_at("kind") == Some("CustomResourceDefinition");
                trials.extend(sent.map(|sent| Trial {
                    address: [in_trees, in_tree, object.index],
                    object: sent,
                    namespace: if kustomization.is_release() {
                        release_namespace(definition).to_owned()
                    } else {
                        String::new()
                    },
                    manager: if kustomization.is_release() { "helm-controller" } else { "kustomize-controller" },
                    is_server_side: !kustomization.is_release()
                        || inventory.next_apply_is_server_side(by) == Some(true),
                    is_only_created: policy("ssa") == "ifnotpresent" || (kustomization.is_release() && is_crd),
                }));
            }
        }
    }
    (trials, left_out)
}
