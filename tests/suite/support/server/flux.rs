//! What Flux leaves in a cluster, without running its controllers.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, Reply, eventually};
use crate::support::{Workspace, project_path};

impl Api {
    /// The CRDs of a release: upstream's if `FLUX_CRDS` names their folder, else those of our catalog.
    pub fn flux_crds(version: &str) -> Vec<Value> {
        let Some(folder) = std::env::var_os("FLUX_CRDS").filter(|folder| !folder.is_empty()) else {
            return Workspace::new().run(&["catalog", "crds", version]).json()["items"].as_array().unwrap().clone();
        };
        let folder = Path::new(&folder);
        let releases: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("../releases.json")).unwrap()).unwrap();
        let tag = format!("v{}", version.trim_start_matches('v'));
        let release = releases.iter().find(|release| release["version"] == tag).expect("a release with CRDs");
        let read = |file: &Value| {
            let text = fs::read_to_string(folder.join(file.as_str().unwrap())).unwrap();
            let mut documents = serde_yaml::Deserializer::from_str(&text).map(|it| Value::deserialize(it).unwrap());
            let mut crd = documents.find(Value::is_object).unwrap();
            crd.as_object_mut().unwrap().remove("status");
            crd
        };
        release["crds"].as_object().unwrap().values().map(read).collect()
    }

    pub fn install_flux(&self, version: &str) {
        let refused = self.try_install_flux(version);
        assert!(refused.is_empty(), "{refused:?}");
    }

    /// Applies a release's CRDs, labelled as `flux install` does, and returns those that the server refused.
    pub fn try_install_flux(&self, version: &str) -> Vec<(String, Reply)> {
        let mut refused: Vec<(String, Reply)> = Vec::new();
        let mut accepted: Vec<Value> = Vec::new();
        for mut crd in Self::flux_crds(version) {
            crd["metadata"]["labels"]["app.kubernetes.io/part-of"] = json!("flux");
            crd["metadata"]["labels"]["app.kubernetes.io/version"] =
                json!(format!("v{}", version.trim_start_matches('v')));
            match self.apply("flux", &crd) {
                reply if reply.is_success() => accepted.push(crd),
                reply => refused.push((crd["metadata"]["name"].as_str().unwrap().to_owned(), reply)),
            }
        }
        accepted.iter().for_each(|crd| self.await_crd(crd));
        refused
    }

    /// Waits until the server serves and stores the versions that `crd` says.
    pub fn await_crd(&self, crd: &Value) {
        let spec = &crd["spec"];
        let (group, plural) = (spec["group"].as_str().unwrap(), spec["names"]["plural"].as_str().unwrap());
        let served = spec["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true);
        let mut wanted: Vec<&str> = served.map(|version| version["name"].as_str().unwrap()).collect();
        wanted.sort_unstable();
        eventually(&format!("{plural} to be served at {wanted:?}"), || {
            let listed = self.get(&format!("/apis/{group}")).body;
            let versions =
                listed["versions"].as_array().into_iter().flatten().map(|it| it["version"].as_str().unwrap());
            let has_kind = |version: &&str| {
                let resources = self.get(&format!("/apis/{group}/{version}")).body;
                resources["resources"].as_array().into_iter().flatten().any(|resource| resource["name"] == plural)
            };
            let mut found: Vec<&str> = versions.filter(has_kind).collect();
            found.sort_unstable();
            found == wanted
                && wanted.iter().all(|it| self.get(&format!("/apis/{group}/{it}/{plural}?limit=1")).code != 404)
        });
    }

    /// The Deployments of a release's controllers in `flux-system`, each with the arguments given for its name.
    pub fn flux_controllers(version: &str, arguments: &[(&str, &str)]) -> Vec<Value> {
        let mut tags: BTreeMap<String, Value> = BTreeMap::new();
        for line in fs::read_to_string(project_path("rules/catalog/releases.jsonl")).unwrap().lines() {
            let release: Value = serde_json::from_str(line).unwrap();
            tags.extend(release["controllers"].as_object().cloned().unwrap_or_default());
            if release["version"] == version {
                break;
            }
        }
        let deployment = |(name, tag): (&String, &Value)| {
            let image = format!("ghcr.io/fluxcd/{name}:v{}", tag.as_str()?);
            let args: Vec<&str> = arguments.iter().filter(|(owner, _)| owner == name).map(|(_, flag)| *flag).collect();
            let labels =
                json!({"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/version": format!("v{version}")});
            Some(json!({
                "apiVersion": "apps/v1", "kind": "Deployment",
                "metadata": {"name": name, "namespace": "flux-system", "labels": labels},
                "spec": {"selector": {"matchLabels": {"app": name}}, "template": {
                    "metadata": {"labels": {"app": name}},
                    "spec": {"containers": [{"name": "manager", "image": image, "args": args}]},
                }},
            }))
        };
        tags.iter().filter_map(deployment).collect()
    }

    /// Applies [`Self::flux_controllers`]. No pod ever runs.
    pub fn install_controllers(&self, version: &str, arguments: &[(&str, &str)]) {
        self.create_namespace("flux-system");
        for deployment in Self::flux_controllers(version, arguments) {
            self.apply("flux", &deployment).unwrap();
        }
    }

    /// Records `objects` as what a Kustomization applied.
    pub fn set_inventory(&self, kustomization: &Value, objects: &[Value]) -> Value {
        let entry = |object: &Value| {
            let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let (group, version) = text("/apiVersion").rsplit_once('/').unwrap_or(("", text("/apiVersion")));
            let name = text("/metadata/name").replace(':', "__");
            json!({"id": format!("{}_{name}_{group}_{}", text("/metadata/namespace"), text("/kind")), "v": version})
        };
        let entries: Vec<Value> = objects.iter().map(entry).collect();
        self.set_status("gotk-kustomize-controller", kustomization, &json!({"inventory": {"entries": entries}}))
    }
}
