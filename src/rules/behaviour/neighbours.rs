//! The other objects of a cluster, by kind: as they are applied, or where nothing was built, as they are written.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rayon::prelude::*;

use crate::inventory::{FileId, FileNode, Install, SourceFile};
use crate::rules::Context;
use crate::yaml::Node;

#[derive(Clone, Copy)]
enum Holder {
    /// Indexes the installations. None for a tree that belongs to no known cluster.
    Cluster(Option<usize>),
    File(FileId),
}

type ByName<'c> = HashMap<&'c str, Vec<(Holder, &'c Node)>>;

pub struct Neighbours<'c> {
    context: &'c Context<'c>,
    by_kind: RefCell<HashMap<String, Rc<ByName<'c>>>>,
}

/// A namespace that is left out may be set by an overlay.
pub fn may_be_in(object: &Node, path: &str, namespace: Option<&str>) -> bool {
    object.str_at(path).zip(namespace).is_none_or(|(own, wanted)| own == wanted)
}

impl<'c> Neighbours<'c> {
    pub fn new(context: &'c Context<'c>) -> Self {
        Self { context, by_kind: RefCell::default() }
    }

    /// Without a name, all of the kind.
    pub fn find(&self, install: &Install, kind: &str, name: Option<&str>) -> Vec<&'c Node> {
        let by_name: Rc<ByName<'c>> =
            self.by_kind.borrow_mut().entry(kind.to_owned()).or_insert_with(|| Rc::new(self.collect(kind))).clone();
        let is_install = |other: &Install| std::ptr::eq(other, install);
        let is_own = |holder: Holder| match holder {
            Holder::Cluster(position) => position.is_none_or(|it| is_install(&self.context.inventory.installs[it])),
            Holder::File(file) => {
                let mut installs = self
                    .context
                    .unbuilt_cluster_groups_of(file)
                    .iter()
                    .flat_map(|cluster_group| &cluster_group.installs);
                installs.any(|other| is_install(other)) && (install.reads.is_empty() || install.has_file(file))
            }
        };
        let lists: Vec<_> = name.map_or_else(|| by_name.values().collect(), |name| Vec::from_iter(by_name.get(name)));
        lists.into_iter().flatten().filter(|(holder, _)| is_own(*holder)).map(|(_, object)| *object).collect()
    }

    fn collect(&self, kind: &str) -> ByName<'c> {
        let (context, inventory) = (self.context, self.context.inventory);
        let is_unbuilt = |file: &&SourceFile| {
            !file.is_prose() && !context.unbuilt_cluster_groups_of(file.id).is_empty() && file.mentions(kind)
        };
        let files = inventory.repository.files().par_iter().filter(is_unbuilt);
        let written: Vec<_> =
            files.flat_map_iter(FileNode::objects).map(|it| (Holder::File(it.file.id), it.node)).collect();
        let trees = inventory.applied.trees.iter();
        let applied = trees.flat_map(|tree| tree.own_objects().map(|it| (Holder::Cluster(tree.install), it.node())));
        let live = inventory.clusters.iter().enumerate().flat_map(|(position, cluster)| {
            cluster.flux_objects.iter().map(move |object| (Holder::Cluster(Some(position)), object))
        });
        let mut by_name: ByName<'c> = HashMap::new();
        for (holder, object) in applied.chain(written).chain(live).filter(|(_, it)| it.str_at("kind") == Some(kind)) {
            by_name.entry(object.str_at("metadata.name").unwrap_or_default()).or_default().push((holder, object));
        }
        by_name
    }
}
