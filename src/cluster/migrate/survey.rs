//! Finds what a migration has to rewrite, and what a rewrite would destroy.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, ensure};

use crate::catalog::Catalog;
use crate::cluster::query::{Item, Query, Shape, crd_kind};
use crate::cluster::read::flux::{crds, old_only_paths, old_versions};
use crate::cluster::source::{Reach, Source, in_parallel};
use crate::inventory::{ApiKind, Gap, ObjectKey, ObjectRef, OldFields, Packed, stored_versions, written_versions};
use crate::yaml::Node;

pub struct Survey {
    /// Those with something to do.
    pub kinds: Vec<KindMigration>,
    /// Kinds that could not be read in full, and so are left alone.
    pub gaps: Vec<Gap>,
}

pub struct KindMigration {
    pub kind: ApiKind,
    pub(super) crd: Node,
    /// What `status.storedVersions` lists besides the storage version.
    pub old_stored: Vec<String>,
    /// Whether `objects` come from every namespace.
    pub(super) everywhere: bool,
    pub objects: Vec<ObjectMigration>,
}

pub struct ObjectMigration {
    pub key: ObjectKey,
    /// At the storage version.
    pub(super) current: Node,
    /// The object through each old version, or else as it is. Nothing is withheld from these.
    pub backup: Vec<Packed>,
    /// The stored fields that a write destroys and that are worth keeping, each with how to carry it over.
    pub losses: BTreeMap<String, String>,
    pub held_back: bool,
}

impl KindMigration {
    pub fn writable(&self) -> impl Iterator<Item = &ObjectMigration> {
        self.objects.iter().filter(|object| !object.held_back)
    }

    /// By manager and old version, the time of the last write. The migration erases this evidence.
    pub fn old_writers(&self) -> BTreeMap<(&str, &str), Option<&str>> {
        let mut writers: BTreeMap<(&str, &str), Option<&str>> = BTreeMap::new();
        let entries = self.objects.iter().flat_map(|object| written_versions(&object.current));
        for (entry, version) in entries.filter(|(_, version)| *version != self.kind.preferred()) {
            let last = writers.entry((entry.str_at("manager").unwrap_or_default(), version)).or_default();
            *last = (*last).max(entry.str_at("time"));
        }
        writers
    }
}

pub(super) async fn survey(
    source: &Source,
    namespace: Option<&str>,
    catalog: &Catalog,
    may_destroy: bool,
) -> Result<Survey> {
    let crds = crds(source).await.map_err(|fault| anyhow!("its CRDs: {}", fault.gap("", &crd_kind()).why))?.flux;
    ensure!(!crds.is_empty(), "it has no Flux CRDs");
    let reach = Reach { everywhere: namespace.is_none(), namespaces: namespace.into_iter().map(Into::into).collect() };
    let mut survey = Survey { kinds: Vec::new(), gaps: Vec::new() };
    for result in in_parallel(crds.into_iter().map(|crd| survey_kind(source, crd, &reach, catalog))).await {
        match result {
            Ok(kind) if kind.objects.is_empty() && kind.old_stored.is_empty() => {}
            Ok(mut kind) => {
                kind.objects.iter_mut().for_each(|object| object.held_back = !may_destroy && !object.losses.is_empty());
                survey.kinds.push(kind);
            }
            Err(gap) => survey.gaps.push(gap),
        }
    }
    Ok(survey)
}

async fn survey_kind(source: &Source, crd: Node, reach: &Reach, catalog: &Catalog) -> Result<KindMigration, Gap> {
    let kind = ApiKind::of_crd(&crd);
    let storage = kind.preferred();
    let is_storage =
        |version: &Node| version.at("storage").as_bool() == Some(true) && version.str_at("name") == Some(storage);
    if !crd.at("spec.versions").items().iter().any(is_storage) {
        return Err(Gap::new(kind.resource(), "its storage version is not served"));
    }
    let list = async |version: &str| -> Result<Vec<Node>, Gap> {
        let query = Query { kind: &kind, version, shape: Shape::Whole };
        let listed = source.list(query, reach, |item: &Item<'_>| item.parse().map(Some)).await;
        listed.gap(&kind.resource(), &kind).map_or(Ok(listed.items), Err)
    };

    // The API does not say in which version an object is stored, so all are suspect while the CRD lists an old one.
    let old_stored: Vec<String> = stored_versions(&crd).filter(|it| *it != storage).map(str::to_owned).collect();
    let mut current = list(storage).await?;
    current.retain(|object| !old_stored.is_empty() || written_versions(object).any(|(_, version)| version != storage));
    let mut old_views: HashMap<ObjectKey, Vec<Node>> = HashMap::new();
    for version in old_versions(&crd, &kind) {
        list(version).await?.into_iter().for_each(|view| old_views.entry(ObjectKey::of(&view)).or_default().push(view));
    }

    let plan = |current: Node| {
        let key = ObjectKey::of(&current);
        let views = old_views.get(&key).map_or(std::slice::from_ref(&current), Vec::as_slice);
        let mut losses: BTreeMap<String, String> = BTreeMap::new();
        for view in views {
            let fields = OldFields { object: ObjectRef::of(view), paths: old_only_paths(view, &current) };
            losses.extend(fields.worth_keeping(catalog).map(|(path, advice)| (path.to_owned(), advice.to_owned())));
        }
        let backup: Vec<Packed> = views.iter().map(Packed::new).collect();
        ObjectMigration { key, current, backup, losses, held_back: false }
    };
    let mut objects: Vec<ObjectMigration> = current.into_iter().map(plan).collect();
    objects.sort_by(|a, b| a.key.cmp(&b.key));
    let everywhere = reach.everywhere || !kind.namespaced;
    Ok(KindMigration { kind, crd, old_stored, everywhere, objects })
}
