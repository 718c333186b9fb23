//! The objects that owners list, and the workloads and autoscalers around them: one list for each kind.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;

use super::{ClusterReader, FLUX_NAMESPACE, controllers, remove};
use crate::cluster::fault::Fault;
use crate::cluster::query::{Item, Query, Shape, built_in};
use crate::cluster::source::{Listed, Reach, Source, in_parallel};
use crate::inventory::{ApiKind, Child, Gap, Live, ObjectKey, Packed, WITHHELD, is_flux_family, written_versions};
use crate::yaml::{Entry, Node};

const DEPLOYMENT: (&str, &str) = ("apps", "Deployment");
const WORKLOADS: [(&str, &str); 3] = [DEPLOYMENT, ("apps", "StatefulSet"), ("apps", "DaemonSet")];
const AUTOSCALERS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")];

#[derive(Default)]
struct Request {
    reach: Reach,
    members: Vec<ObjectKey>,
    /// Objects in no inventory matter too. Set for one version of a kind only.
    bystanders: bool,
}

/// What one listed object turned out to be.
#[derive(Default)]
struct Found {
    member: Option<(ObjectKey, Packed)>,
    child: Option<Child>,
    controller: Option<Node>,
    autoscaler: Option<Node>,
    names_older_version: bool,
}

impl ClusterReader<'_> {
    pub(super) async fn read_objects(&mut self) {
        let around = WORKLOADS.iter().chain(&AUTOSCALERS).map(|(group, kind)| ObjectKey::new(group, kind, "", ""));
        let keys: Vec<ObjectKey> = self.members.keys().cloned().chain(around).collect();
        self.discover(keys.into_iter()).await;
        if self.cluster.kind(DEPLOYMENT.0, DEPLOYMENT.1).is_none() {
            self.cluster.kinds.push(built_in(DEPLOYMENT.0, DEPLOYMENT.1, true));
        }
        self.drop_needless_namespaces();
        let requests = self.plan_requests();

        let lists = in_parallel(
            requests.iter().map(|((kind, version), request)| self.list(&self.cluster.kinds[*kind], version, request)),
        )
        .await;
        let mut with_older_versions: BTreeSet<String> = BTreeSet::new();
        for (((kind, _), request), mut listed) in requests.iter().zip(lists) {
            let kind = &self.cluster.kinds[*kind];
            let needed = !request.members.is_empty() || request.reach.everywhere;
            let undumped = needed && matches!(self.source, Source::Dump(dump) if !dump.holds(kind));
            let resource = kind.resource();
            self.cluster.gaps.extend(if undumped {
                Some(Fault::NotDumped.gap(&resource, kind))
            } else {
                listed.gap(&resource, kind)
            });
            for found in std::mem::take(&mut listed.items) {
                self.cluster.objects.extend(found.member.map(|(key, object)| (key, Live::Present(object))));
                self.cluster.children.extend(found.child);
                self.cluster.controllers.extend(found.controller);
                self.cluster.autoscalers.extend(found.autoscaler);
                with_older_versions.extend(found.names_older_version.then(|| resource.clone()));
            }
            for key in &request.members {
                let absent = if listed.covers(&key.namespace) && !undumped { Live::Missing } else { Live::Unread };
                self.cluster.objects.entry(key.clone()).or_insert(absent);
            }
        }
        let listed: BTreeSet<usize> = requests.keys().map(|(kind, _)| *kind).collect();
        let kinds = std::mem::take(&mut self.cluster.kinds).into_iter().enumerate();
        self.cluster.kinds = kinds
            .filter(|(index, kind)| listed.contains(index) || is_flux_family(&kind.group))
            .map(|(_, kind)| kind)
            .collect();
        self.read_defined_versions(with_older_versions).await;
    }

    /// Kustomize gives a namespace to any kind that it does not know, and an inventory can repeat it.
    fn drop_needless_namespaces(&mut self) {
        let mut owners = std::mem::take(&mut self.cluster.owners);
        for key in owners.iter_mut().flat_map(|owner| &mut owner.objects).filter(|key| !key.namespace.is_empty()) {
            if self.cluster.kind(&key.group, &key.kind).is_some_and(|kind| !kind.namespaced) {
                let (version, concealer) = (self.members.remove(key), self.concealers.special.remove(key));
                key.namespace.clear();
                self.members.extend(version.map(|version| (key.clone(), version)));
                self.concealers.special.extend(concealer.map(|concealer| (key.clone(), concealer)));
            }
        }
        self.cluster.owners = owners;
    }

    /// By the index of a kind, and a version.
    fn plan_requests(&mut self) -> BTreeMap<(usize, CompactString), Request> {
        let kinds = &self.cluster.kinds;
        let position = |group: &str, kind: &str| kinds.iter().position(|it| it.group == group && it.kind == kind);
        let mut requests: BTreeMap<(usize, CompactString), Request> = BTreeMap::new();
        let mut unlisted: Vec<ObjectKey> = Vec::new();
        for (key, applied) in &self.members {
            let Some(kind) = position(&key.group, &key.kind) else {
                unlisted.push(key.clone());
                continue;
            };
            let version = if kinds[kind].served.contains(applied) { applied } else { kinds[kind].preferred() };
            let request = requests.entry((kind, version.into())).or_default();
            request.reach.namespaces.insert(key.namespace.clone());
            request.members.push(key.clone());
        }

        let namespaces: BTreeSet<CompactString> =
            self.members.keys().map(|key| key.namespace.clone()).filter(|it| !it.is_empty()).collect();
        for (group, name) in WORKLOADS.into_iter().chain(AUTOSCALERS) {
            let holds_controllers = (group, name) == DEPLOYMENT;
            let Some(kind) = position(group, name).filter(|_| holds_controllers || !namespaces.is_empty()) else {
                continue;
            };
            let request = requests.entry((kind, kinds[kind].preferred().into())).or_default();
            request.bystanders = true;
            request.reach.namespaces.extend(namespaces.iter().cloned());
            if holds_controllers {
                request.reach.everywhere = true;
                request.reach.namespaces.extend(self.reach().namespaces.into_iter().chain([FLUX_NAMESPACE.into()]));
            }
        }
        unlisted.into_iter().for_each(|key| self.add_of_unknown_kind(key));
        requests
    }

    /// A server that lacks the kind lacks the object. A failed discovery or a dump proves nothing.
    fn add_of_unknown_kind(&mut self, key: ObjectKey) {
        let what =
            format!("{} objects of {}", key.kind, if key.group.is_empty() { "the core group" } else { &key.group });
        let gap = match (self.groups.get(&key.group), self.source) {
            (Some(Some(fault)), _) => Some(Gap::new(what, format!("that API is not answering: {fault}"))),
            (_, Source::Dump(_)) => Some(
                Fault::NotDumped
                    .gap(what, &ApiKind { plural: key.kind.to_lowercase(), ..built_in(&key.group, "", true) }),
            ),
            _ => None,
        };
        self.cluster.objects.insert(key, if gap.is_some() { Live::Unread } else { Live::Missing });
        self.cluster.gaps.extend(gap);
    }

    async fn list(&self, kind: &ApiKind, version: &str, request: &Request) -> Listed<Found> {
        let (members, concealers) = (&self.members, &self.concealers);
        let is = |(group, name): (&str, &str)| kind.group == group && kind.kind == name;
        let keep = |item: &Item<'_>| -> Result<Option<Found>, Fault> {
            let is_member = request.members.binary_search(&item.key).is_ok();
            let is_bystander = request.bystanders && request.reach.namespaces.contains(&item.key.namespace);
            let is_autoscaler = is_bystander && AUTOSCALERS.into_iter().any(is);
            let may_be_child = request.bystanders && WORKLOADS.into_iter().any(is) && !members.contains_key(&item.key);
            let parent = item.controller.iter().filter(|_| may_be_child).find_map(|parent| {
                let cluster_scoped = ObjectKey { namespace: CompactString::default(), ..parent.clone() };
                [parent.clone(), cluster_scoped].into_iter().find(|key| members.contains_key(key))
            });
            let may_be_controller = request.bystanders && is(DEPLOYMENT);
            if !is_member && !is_autoscaler && parent.is_none() && !may_be_controller {
                return Ok(None);
            }

            let mut object = item.parse()?;
            let mut found = Found::default();
            if may_be_controller && controllers::is_controller(&object) {
                found.controller = Some(controllers::summary(&object, &concealers.common));
            }
            if is_member || is_autoscaler || parent.is_some() {
                remove(&mut object, &[], &["status"]);
                if is(("", "Secret")) {
                    rebuild_secret_keys(&mut object);
                }
                concealers.of(parent.as_ref().unwrap_or(&item.key)).conceal(&mut object);
                found.names_older_version =
                    is_member && written_versions(&object).any(|(_, it)| it != kind.preferred());
                found.member = is_member.then(|| (item.key.clone(), Packed::new(&object)));
                found.child = parent.map(|parent| Child { parent, object: Packed::new(&object) });
                found.autoscaler = is_autoscaler.then_some(object);
            }
            Ok(Some(found))
        };
        let shape = if is(("", "Secret")) { Shape::Metadata } else { Shape::Whole };
        self.source.list(Query { kind, version, shape }, &request.reach, keep).await
    }
}

/// A Secret is listed without its data, but managedFields name every key that somebody wrote.
fn rebuild_secret_keys(secret: &mut Node) {
    let (mut keys, mut fields): (BTreeSet<&str>, BTreeSet<&str>) = (BTreeSet::new(), BTreeSet::new());
    for entry in secret.at("metadata.managedFields").items() {
        let owned = entry.at("fieldsV1");
        let data = ["f:data", "f:stringData"].into_iter().flat_map(|field| owned.at(field).entries());
        keys.extend(data.filter_map(|key| key.key.strip_prefix("f:")));
        fields.extend(["type", "immutable"].into_iter().filter(|field| owned.get(&format!("f:{field}")).is_some()));
    }
    let mut rebuilt: Vec<Entry> = fields.into_iter().map(|field| Entry::new(field, Node::string(WITHHELD))).collect();
    rebuilt.push(Entry::new("data", Node::mapping(keys.into_iter().map(|key| (key, Node::string(WITHHELD))))));
    secret.edit_entries(|entries| {
        entries.retain(|entry| matches!(entry.key.as_str(), "apiVersion" | "kind" | "metadata"));
        entries.extend(rebuilt);
    });
}
