//! Blocking requests to the API server, far cheaper than running kubectl.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::eventually;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Api {
    client: kube::Client,
    /// By `apiVersion` and kind: the plural, and whether it is namespaced.
    resources: Mutex<HashMap<(String, String), (String, bool)>>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    /// A body that is no JSON is a string.
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    #[track_caller]
    pub fn unwrap(self) -> Value {
        assert!(self.is_success(), "{self:?}");
        self.body
    }
}

impl Api {
    /// None until the server has written its certificate.
    pub fn connect(kubeconfig: &Path) -> Option<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        RUNTIME.block_on(async {
            let options = KubeConfigOptions::default();
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.ok()?;
            (config.proxy_url, config.read_timeout) = (None, Some(Duration::from_secs(90)));
            config.default_retry = false;
            Some(Self { client: config.try_into().ok()?, resources: Mutex::default() })
        })
    }

    pub(super) fn is_ready(&self) -> bool {
        let answers = |path: &str| self.try_send("GET", path, "application/json", None).is_ok_and(|it| it.is_success());
        answers("/readyz") && answers("/api/v1/namespaces/default")
    }

    fn try_send(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> kube::Result<Reply> {
        let body: Vec<u8> = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.forward(method, path, &[("content-type", content_type)], body)
    }

    pub fn forward(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> kube::Result<Reply> {
        let request = http::Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        RUNTIME.block_on(async {
            let response = self.client.send(request.body(Body::from(body)).unwrap()).await?;
            let code = response.status().as_u16();
            let bytes = response.into_body().collect_bytes().await?;
            let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)));
            Ok(Reply { code, body })
        })
    }

    pub fn send(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Reply {
        let mut reply: Option<Reply> = None;
        // The server answers 429 while it fills the cache of a CRD that has just changed.
        eventually("the server to take the request", || {
            reply.insert(self.try_send(method, path, content_type, body).unwrap()).code != 429
        });
        reply.unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "application/json", None)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "application/json", None)
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub fn patch(&self, path: &str, manager: &str, patch: &Value) -> Reply {
        let format = if patch.is_array() { "json" } else { "merge" };
        let path = format!("{path}?fieldManager={manager}");
        self.send("PATCH", &path, &format!("application/{format}-patch+json"), Some(patch))
    }

    /// The URL path of an object, whose version must be served.
    pub fn path_of(&self, object: &Value) -> String {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (api_version, kind) = (text("/apiVersion"), text("/kind"));
        let root = if api_version.contains('/') { format!("/apis/{api_version}") } else { "/api/v1".to_owned() };
        let key = (api_version, kind);
        let known = || self.resources.lock().unwrap().get(&key).cloned();
        eventually(&format!("{key:?} to be served"), || {
            known().is_some() || {
                let listed = self.get(&root).body;
                let resources = listed["resources"].as_array().into_iter().flatten();
                for resource in resources.filter(|resource| !resource["name"].as_str().unwrap().contains('/')) {
                    let [kind, plural] = ["kind", "name"].map(|key| resource[key].as_str().unwrap().to_owned());
                    self.resources
                        .lock()
                        .unwrap()
                        .insert((key.0.clone(), kind), (plural, resource["namespaced"] == true));
                }
                known().is_some()
            }
        });
        let (plural, namespaced) = known().unwrap();
        let scope = if namespaced { format!("/namespaces/{}", text("/metadata/namespace")) } else { String::new() };
        format!("{root}{scope}/{plural}/{}", text("/metadata/name"))
    }

    /// A forced server-side apply.
    pub fn apply(&self, manager: &str, object: &Value) -> Reply {
        let path = format!("{}?fieldManager={manager}&force=true", self.path_of(object));
        self.send("PATCH", &path, "application/apply-patch+yaml", Some(object))
    }

    /// Applies each document, which must succeed, and returns the objects as stored.
    pub fn apply_yaml(&self, manager: &str, yaml: &str) -> Vec<Value> {
        let documents = serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap());
        documents.filter(Value::is_object).map(|object| self.apply(manager, &object).unwrap()).collect()
    }

    /// Merges into the status, as the object's controller would.
    pub fn set_status(&self, manager: &str, object: &Value, status: &Value) -> Value {
        self.patch(&format!("{}/status", self.path_of(object)), manager, &json!({"status": status})).unwrap()
    }

    pub fn create_namespace(&self, name: &str) {
        self.apply("tests", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).unwrap();
    }
}
