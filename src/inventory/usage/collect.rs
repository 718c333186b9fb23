//! Walks one file's trees and tells manifests, patches, selectors and references apart by where they stand.

use super::{Api, Manifest, Patch, Purpose, Reach, Reference, Role, Selection, Selector, Usage};
use crate::catalog::{Catalog, FLUX_V1_GROUPS, is_common_kind};
use crate::inventory::graph::Graph;
use crate::inventory::{FileNode, Repository, SourceFile, Target, split_api_version};
use crate::yaml::{Node, Step};

const PATCH_LISTS: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];
const UNREAD_REFERENCES: [&str; 5] = ["sourceRef", "chartRef", "healthChecks", "healthCheckExprs", "eventSources"];

struct Collector<'a, 'c> {
    repository: &'a Repository,
    catalog: &'a Catalog,
    own_groups: &'c [&'c str],
    /// The file is a kustomization file or one of its inputs.
    configures_kustomize: bool,
    usage: &'c mut Usage<'a>,
}

pub fn collect<'a>(
    file: &'a SourceFile,
    repository: &'a Repository,
    graph: &Graph,
    catalog: &'a Catalog,
    own_groups: &[&str],
    usage: &mut Usage<'a>,
) {
    let configures_kustomize = !graph.configured_by(file.id).is_empty();
    let mut collector = Collector { repository, catalog, own_groups, configures_kustomize, usage };
    for mut root in FileNode::roots(file) {
        collector.walk(&mut root);
    }
}

/// The key that a node stands under, directly or as an item of its list.
fn holding_key(path: &[Step]) -> &str {
    match path {
        [.., Step::Key(key)] | [.., Step::Key(key), Step::Index(_)] => key,
        _ => "",
    }
}

/// A mapping without any of these says nothing of an API, unless it selects for a replacement.
fn is_telling_key(key: &str) -> bool {
    matches!(key, "apiVersion" | "apiVersions" | "kind" | "kinds" | "version" | "versions" | "path")
}

fn text<'a>(node: &'a Node, key: &str) -> &'a str {
    node.get(key).and_then(Node::as_str).unwrap_or_default()
}

impl<'a> Collector<'a, '_> {
    fn is_watched(&self, group: &str) -> bool {
        let is_flux = (group.ends_with("fluxcd.io") && !group.contains(".contrib.")) || FLUX_V1_GROUPS.contains(&group);
        is_flux || self.own_groups.contains(&group)
    }

    fn is_replacement(&self, file_node: &FileNode<'a>) -> bool {
        self.configures_kustomize && matches!(holding_key(&file_node.path), "source" | "select" | "reject")
    }

    fn claim(&mut self, file_node: &FileNode<'a>, node: &Node) {
        self.usage.claimed.push((file_node.file.id, node.span()));
    }

    fn walk(&mut self, file_node: &mut FileNode<'a>) {
        let node = file_node.node;
        let is_telling: bool = node.entries().iter().any(|entry| is_telling_key(&entry.key))
            || (node.is_mapping() && self.is_replacement(file_node));
        if is_telling
            && text(node, "kind") == "CustomResourceDefinition"
            && node.str_at("spec.group").is_some_and(|group| self.is_watched(group))
        {
            // It defines the old versions and does not use them.
            return self.claim(file_node, node);
        }
        if matches!(&file_node.path[..], [.., Step::Key(list), Step::Index(_)] if PATCH_LISTS.contains(&list.as_str()))
            || (matches!(file_node.path.last(), None | Some(Step::Embedded(_)))
                && text(node, "kind").starts_with("Patch")
                && text(node, "apiVersion") == "builtin")
        {
            match file_node.at("paths") {
                Some(paths) => paths.items().iter().for_each(|path| self.patch(path)),
                None => self.patch(file_node),
            }
        }
        if is_telling {
            self.mapping(file_node);
        }
        let lists_patch_files = holding_key(&file_node.path) == "patchesStrategicMerge";
        // Most values are scalars, for which no step is worth making.
        let may_hold_use = |child: &Node| {
            child.is_mapping() || child.is_sequence() || !child.embedded().is_empty() || lists_patch_files
        };
        for entry in node.entries() {
            if matches!(entry.key.as_str(), "managedFields" | "kubectl.kubernetes.io/last-applied-configuration") {
                // What a server recorded in an exported object is never applied as it stands.
                self.claim(file_node, &entry.value);
            } else if may_hold_use(&entry.value) {
                self.walk_child(file_node, entry.step(), &entry.value);
            }
        }
        for (index, item) in node.items().iter().enumerate().filter(|(_, item)| may_hold_use(item)) {
            self.walk_child(file_node, Step::Index(index), item);
        }
        for (index, root) in node.embedded().iter().enumerate() {
            self.walk_child(file_node, Step::Embedded(index), root);
        }
    }

    fn walk_child(&mut self, file_node: &mut FileNode<'a>, step: Step, child: &'a Node) {
        let parent: &'a Node = std::mem::replace(&mut file_node.node, child);
        file_node.path.0.push(step);
        self.walk(file_node);
        file_node.path.0.pop();
        file_node.node = parent;
    }

    fn patch(&mut self, file_node: &FileNode<'a>) {
        let holder = file_node.at("patch").unwrap_or_else(|| file_node.clone());
        let file_name =
            file_node.node.get("path").unwrap_or(file_node.node).as_str().filter(|_| self.configures_kustomize);
        let bodies: Vec<FileNode<'a>> = if !holder.node.embedded().is_empty() {
            (0..holder.node.embedded().len()).filter_map(|index| holder.descend(&[Step::Embedded(index)])).collect()
        } else if let Some(name) = file_name {
            let file = self.repository.find(&self.repository.resolve(file_node.file.directory(), name));
            file.into_iter().flat_map(FileNode::objects).collect()
        } else {
            vec![holder]
        };
        let target = file_node.node.get("target").filter(|target| target.is_mapping());
        for body in bodies.iter().filter(|body| body.node.get("spec").is_some()) {
            self.usage.manifests.extend(target.and_then(|target| self.named_by_target(body, target)));
        }
        self.usage.patches.push(Patch {
            file_node: file_node.clone(),
            target: target.map(Target),
            bodies: bodies.into(),
            reach: Reach::default(),
        });
    }

    /// Kustomize takes the identity of a targeted patch from what it selects, so the body need not state one.
    fn named_by_target(&self, body: &FileNode<'a>, target: &'a Node) -> Option<Manifest<'a>> {
        let kind = target.str_at("kind").unwrap_or(text(body.node, "kind"));
        let group = self.catalog.kind(kind)?.group.as_str();
        let states_it = text(body.node, "kind") == kind && text(body.node, "apiVersion").starts_with(group);
        let is_flux_v1 = text(body.node, "apiVersion").starts_with("helm.fluxcd.io/");
        let api = Api { group, version: "", kind };
        (!states_it && !is_flux_v1).then(|| Manifest::new(body.clone(), api, Role::Patch))
    }

    fn mapping(&mut self, file_node: &FileNode<'a>) {
        let node = file_node.node;
        let kind = text(node, "kind");
        if let Some(version_node) = node.get("apiVersion") {
            let (group, version) = split_api_version(version_node.as_str().unwrap_or_default());
            // `apiVersion: helm.toolkit.fluxcd.io`, with the version forgotten.
            let (group, version) =
                if group.is_empty() && self.is_watched(version) { (version, "") } else { (group, version) };
            if self.is_watched(group) && !version_node.is_unknown() && !node.at("kind").is_unknown() {
                self.with_api_version(file_node, Api { group, version, kind });
            }
        } else {
            self.with_separate_version(
                file_node,
                Api { group: text(node, "group"), version: text(node, "version"), kind },
            );
        }
        if text(node, "path") == "/apiVersion" && node.get("op").is_some() {
            self.claim(file_node, node.at("value"));
        }
        self.policy_lists(file_node);
    }

    fn with_api_version(&mut self, file_node: &FileNode<'a>, api: Api<'a>) {
        let Some(version) = file_node.at("apiVersion") else { return };
        let key = holding_key(&file_node.path);
        let is_top_level =
            matches!(file_node.path[..], [] | [Step::Index(_)]) || (file_node.path.len() == 2 && key == "items");
        let has_body = ["metadata", "spec", "data"].iter().any(|part| file_node.node.get(part).is_some());
        if (api.kind.is_empty() || api.kind.ends_with("List")) && (is_top_level || has_body) {
            // The search of the text can still judge it by its group.
            return;
        }
        self.claim(file_node, version.node);
        if key == "objref" && self.configures_kustomize {
            let selector =
                Selector { file_node: file_node.clone(), api, selection: Selection::Variable, reach: Reach::default() };
            return self.usage.selectors.push(selector);
        }
        if is_top_level || has_body {
            let role = if is_top_level { Role::Loose } else { Role::Nested };
            let data = file_node.at("data").filter(|_| !is_top_level && file_node.node.get("spec").is_none());
            return self.usage.manifests.push(Manifest::new(data.unwrap_or_else(|| file_node.clone()), api, role));
        }
        let owner_kind = || file_node.ancestor(3).map_or("", |owner| text(owner.node, "kind"));
        let purpose = match key {
            key if UNREAD_REFERENCES.contains(&key) => Purpose::Unread,
            "resources" if owner_kind() == "Receiver" => Purpose::Receiver,
            "ownerReferences" => Purpose::Owner,
            _ => Purpose::Other,
        };
        self.usage.references.push(Reference { file_node: version, api, purpose });
    }

    fn with_separate_version(&mut self, file_node: &FileNode<'a>, api: Api<'a>) {
        let key = holding_key(&file_node.path);
        let is_replacement = self.is_replacement(file_node);
        let is_field_spec = self.configures_kustomize && text(file_node.node, "path").starts_with("spec/");
        // These may name a removed field even without naming a version.
        if api.version.is_empty() && !is_replacement && !is_field_spec {
            return;
        }
        let in_patch_list =
            file_node.path.iter().any(|step| step.as_key().is_some_and(|key| PATCH_LISTS.contains(&key)));
        let selection = match key {
            "target" if in_patch_list || self.configures_kustomize => Some(Selection::PatchTarget),
            _ if !self.configures_kustomize
                || in_patch_list
                || text(file_node.root(), "apiVersion").contains("fluxcd.io") =>
            {
                None
            }
            "source" => Some(Selection::ReplacementSource),
            "select" | "reject" => Some(Selection::ReplacementTarget),
            // What a `nameReference` refers to has field specs in the place of a path.
            _ if file_node.node.get("path").or(file_node.node.get("fieldSpecs")).is_some() => {
                Some(Selection::FieldSpec)
            }
            _ => None,
        };
        if let Some(selection) = selection {
            self.usage.selectors.push(Selector {
                file_node: file_node.clone(),
                api,
                selection,
                reach: Reach::default(),
            });
        } else if self.is_watched(api.group) {
            let purpose = if key == "groupVersionKind" { Purpose::Metrics } else { Purpose::Other };
            self.usage.references.extend(file_node.at("version").map(|file_node| Reference {
                file_node,
                api,
                purpose,
            }));
        }
    }

    fn policy_lists(&mut self, file_node: &FileNode<'a>) {
        if file_node.node.get("kinds").is_some() {
            for item in file_node.select("kinds[]") {
                let mut parts = item.node.as_str().unwrap_or_default().rsplitn(3, '/');
                let (Some(kind), Some(version)) = (parts.next(), parts.next()) else { continue };
                let group = parts.next().or_else(|| self.implied_group(kind, version));
                if let Some(group) = group.filter(|group| self.is_watched(group)) {
                    self.claim(file_node, item.node);
                    self.usage.references.push(Reference {
                        file_node: item,
                        api: Api { group, version, kind },
                        purpose: Purpose::PolicyKind,
                    });
                }
            }
        }
        for key in ["apiVersions", "versions"].into_iter().filter(|key| file_node.node.get(key).is_some()) {
            let groups = ["apiGroups", "groups"].into_iter().flat_map(|key| file_node.node.at(key).items());
            let Some(group) = groups.filter_map(Node::as_str).find(|group| self.is_watched(group)) else { continue };
            for item in file_node.select(&format!("{key}[]")) {
                let api = Api { group, version: item.node.as_str().unwrap_or_default(), kind: "" };
                self.usage.references.push(Reference { file_node: item, api, purpose: Purpose::Admission });
            }
        }
    }

    /// The group of `version/Kind`, for kinds whose name no other well-known project uses.
    fn implied_group(&self, kind: &str, version: &str) -> Option<&'a str> {
        let known =
            self.catalog.kind(kind).filter(|known| !is_common_kind(kind) && known.lifecycle(version).is_some())?;
        Some(&known.group)
    }
}
