//! A Git repository and a real API server, between which Flux's own library reconciles.

use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard};

use serde_json::{Value, json};

use super::harness::{Harness, is_recording, record, yaml};
use super::judge::{disagreements, summaries};
use super::manifests::{deployment, kustomization, manifest_text, remove, set};
use crate::support::git::commit;
use crate::support::server::{Api, Options, Server, eventually, program};
use crate::support::{Run, Workspace, project_path};

pub const RELEASE: &str = "2.9.4";

/// They stand in for a mutating webhook.
const MUTATING_POLICIES: [&str; 2] =
    ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];

static HARNESS: LazyLock<Mutex<Harness>> = LazyLock::new(|| Mutex::new(Harness::start()));
static SERVER: LazyLock<Server> = LazyLock::new(|| start_server(true, &[]));
/// Written while a test gives the shared controllers other arguments.
static FLAGS: RwLock<()> = RwLock::new(());

pub fn ask(request: &Value) -> Value {
    HARNESS.lock().unwrap_or_else(PoisonError::into_inner).ask(request)
}

pub fn start_server(controllers: bool, overrides: &[&str]) -> Server {
    let server = Server::with(Options { controllers, flags: &MUTATING_POLICIES, ..Options::default() });
    let crds: Value = yaml(&std::fs::read_to_string(project_path("fixtures/drift/crds.yaml")).unwrap());
    crds.as_array().unwrap().iter().for_each(|crd| server.await_crd(&server.apply("tests", crd).unwrap()));
    server.install_flux(RELEASE);
    install_controllers(&server, overrides);
    eventually("the schemas of the CRDs", || {
        server.get("/openapi/v3/apis/example.com/v1").body["components"]["schemas"].as_object().is_some_and(|schemas| {
            ["Widget", "Monolith"].iter().all(|kind| schemas.contains_key(&format!("com.example.v1.{kind}")))
        })
    });
    server
}

pub fn controllers(overrides: &[&str]) -> Vec<Value> {
    let flags: Vec<String> = overrides.iter().map(|name| format!("--override-manager={name}")).collect();
    let arguments: Vec<(&str, &str)> = flags.iter().map(|flag| ("kustomize-controller", flag.as_str())).collect();
    Api::flux_controllers(RELEASE, &arguments)
}

fn install_controllers(server: &Server, overrides: &[&str]) {
    server.create_namespace("flux-system");
    controllers(overrides).iter().for_each(|deployment| drop(server.apply("flux", deployment).unwrap()));
}

/// What a replay needs of a reconcile: the manifests, and the cluster just before it.
pub fn vector(server: &Server, kustomization: &Value, objects: &[Value]) -> Value {
    let live = [kustomization].into_iter().chain(objects).map(|object| server.get(&server.path_of(object)));
    let mut cluster: Vec<Value> = live.filter(|reply| reply.is_success()).map(|reply| reply.body).collect();
    remove(&mut cluster[0], "/metadata/managedFields");
    cluster[1..].iter_mut().for_each(|object| remove(object, "/status"));
    json!({"git": objects, "cluster": cluster})
}

/// One Kustomization, `app`, in a namespace of its own.
pub struct Lab {
    pub server: &'static Server,
    pub namespace: String,
    pub repository: Workspace,
    /// What Git holds. The first is the object that the helpers edit.
    pub objects: Vec<Value>,
    /// Fields of the Kustomization's spec.
    pub spec: Value,
    overrides: &'static [&'static str],
    revision: String,
    checks: usize,
    _flags: Option<RwLockReadGuard<'static, ()>>,
}

impl Lab {
    pub fn new(namespace: &str, objects: Vec<Value>) -> Self {
        let flags = FLAGS.read().unwrap_or_else(PoisonError::into_inner);
        Self { _flags: Some(flags), ..Self::unlocked(namespace, objects, &[]) }
    }

    /// A Deployment that Flux has applied.
    pub fn web(namespace: &str) -> Self {
        Self::new(namespace, vec![deployment()]).started()
    }

    fn unlocked(namespace: &str, mut objects: Vec<Value>, overrides: &'static [&'static str]) -> Self {
        SERVER.create_namespace(namespace);
        let is_namespaced = |object: &&mut Value| SERVER.path_of(object).contains("/namespaces/");
        objects.iter_mut().filter(is_namespaced).for_each(|object| object["metadata"]["namespace"] = json!(namespace));
        let (namespace, repository, revision) = (namespace.to_owned(), Workspace::new(), String::new());
        Self {
            server: &SERVER,
            namespace,
            repository,
            objects,
            spec: json!({}),
            overrides,
            revision,
            checks: 0,
            _flags: None,
        }
    }

    /// Runs `test` while kustomize-controller has these values of `--override-manager`.
    pub fn overriding(
        overrides: &'static [&'static str],
        namespace: &str,
        objects: Vec<Value>,
        test: impl FnOnce(Lab),
    ) {
        let _flags = FLAGS.write().unwrap_or_else(PoisonError::into_inner);
        install_controllers(&SERVER, overrides);
        let lab: Lab = Self::unlocked(namespace, objects, overrides);
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(lab)));
        install_controllers(&SERVER, &[]);
        result.unwrap();
    }

    pub fn kustomization(&self) -> Value {
        kustomization(&self.namespace, "app", "./app", &self.spec)
    }

    /// Commits the objects, and has Flux apply them.
    pub fn push(&mut self) -> Value {
        self.repository.write("app/objects.yaml", manifest_text(&self.objects));
        self.push_files()
    }

    pub fn push_files(&mut self) -> Value {
        self.revision = commit(&self.repository);
        self.server.apply("tests", &self.kustomization()).unwrap();
        let observed: Value = self.reconcile();
        assert!(observed["error"].is_null(), "{observed}");
        observed
    }

    /// Pushes, and checks that the untouched objects give no finding.
    pub fn started(mut self) -> Self {
        self.push();
        assert_eq!(self.findings(), Vec::<Value>::new());
        self
    }

    pub fn reconcile(&self) -> Value {
        self.reconcile_as("app")
    }

    pub fn reconcile_as(&self, name: &str) -> Value {
        self.settle();
        let request: Value = json!({
            "kubeconfig": self.server.kubeconfig(), "source": self.repository.path(), "revision": self.revision,
            "kustomizations": [format!("{}/{name}", self.namespace)], "overrideManagers": self.overrides,
        });
        ask(&json!({"reconcile": request}))[0].take()
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        let cluster: [&str; 5] = ["--cluster", "--kubeconfig", &self.server.kubeconfig(), "-n", &self.namespace];
        self.repository.run(&[arguments, &cluster].concat())
    }

    /// The findings about the cluster's drift, given the checkout.
    pub fn findings(&self) -> Vec<Value> {
        drift_findings(&self.run(&["audit", "--format", "json", "."]))
    }

    /// Checks that the predictions are `expected`, reconciles, and checks that they came true.
    #[track_caller]
    pub fn check(&mut self, expected: &[&str]) -> Vec<Value> {
        self.settle();
        let findings: Vec<Value> = self.findings();
        let predicted: Vec<String> = summaries(&findings);
        assert_eq!(predicted, expected, "{findings:#?}");
        let mut vector: Value = vector(self.server, &self.kustomization(), &self.objects);
        let observed: Value = self.reconcile();
        assert_eq!(disagreements(&findings, &observed), Vec::<String>::new(), "{observed}");
        self.checks += 1;
        if is_recording() {
            (vector["observed"], vector["predicted"]) = (observed, json!(predicted));
            let file: String = format!("fixtures/drift/recorded/{}-{}.json", self.namespace, self.checks);
            record(&file, &json!({"version": 1, "overrides": self.overrides, "cases": {&self.namespace: vector}}));
        }
        findings
    }

    pub fn path(&self) -> String {
        self.server.path_of(&self.objects[0])
    }

    pub fn live(&self) -> Value {
        self.server.get(&self.path()).unwrap()
    }

    /// Runs a kubectl command line in the namespace. Its words hold no spaces.
    pub fn kubectl(&self, line: &str) -> String {
        self.settle();
        self.server.kubectl(&[&["-n", &self.namespace][..], &line.split(' ').collect::<Vec<&str>>()].concat())
    }

    /// kubectl refuses two restarts within a second.
    pub fn restart_anew(&self) {
        let arguments: [&str; 5] = ["-n", &self.namespace, "rollout", "restart", "deploy/web"];
        eventually("a restart", || self.server.command("kubectl").args(arguments).output().unwrap().status.success());
    }

    /// Pastes the commands of a finding into a shell.
    #[track_caller]
    pub fn carry_out(&self, finding: &Value) {
        self.settle();
        let kubectl = program("kubectl");
        let search_path: String = format!("{}:{}", kubectl.parent().unwrap().display(), std::env::var("PATH").unwrap());
        for command in finding["fix"]["commands"].as_array().unwrap_or_else(|| panic!("no commands in {finding}")) {
            let mut shell: Command = self.server.command("sh");
            shell.env("CONTEXT", crate::support::server::ADMIN);
            let output = shell.env("PATH", &search_path).args(["-c", command.as_str().unwrap()]).output().unwrap();
            assert!(output.status.success(), "{command}: {output:?}");
        }
    }

    /// Changes the live object as `manager`.
    pub fn edit(&self, manager: &str, change: impl Fn(&mut Value)) {
        eventually("an update without a conflict", || {
            let mut object: Value = self.live();
            change(&mut object);
            let path: String = format!("{}?fieldManager={manager}", self.path());
            let reply = self.server.send("PUT", &path, "application/json", Some(&object));
            reply.code != 409 && reply.unwrap().is_object()
        });
    }

    pub fn set(&self, manager: &str, pointer: &str, value: Value) {
        self.edit(manager, |object| set(object, pointer, value.clone()));
    }

    /// Waits until the Deployment controller has seen the last write, and counts its rollouts.
    pub fn settle(&self) -> u32 {
        let mut rollouts: u32 = 0;
        if self.objects.first().is_some_and(|object| object["kind"] == "Deployment") {
            eventually("the Deployment controller", || {
                let live: Value = self.server.get(&self.path()).body;
                let revision: &Value = &live["metadata"]["annotations"]["deployment.kubernetes.io/revision"];
                rollouts = revision.as_str().map_or(0, |number| number.parse().unwrap());
                live["code"] == 404 || live["status"]["observedGeneration"] == live["metadata"]["generation"]
            });
        }
        rollouts
    }

    #[track_caller]
    pub fn assert_revision(&self, expected: u32) {
        eventually("the rollout", || self.settle() >= expected);
        assert_eq!(self.settle(), expected);
    }
}

pub fn drift_findings(run: &Run) -> Vec<Value> {
    assert!(run.code < 2 && run.json()["complete"] == true, "{run:?}");
    run.all_findings().into_iter().filter(|finding| finding["drift"].is_object() && finding["file"].is_null()).collect()
}

#[track_caller]
pub fn assert_says(finding: &Value, phrases: &[&str]) {
    for phrase in phrases {
        assert!(finding.to_string().contains(phrase), "no {phrase:?} in {finding:#}");
    }
}
