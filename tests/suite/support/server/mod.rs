//! A real etcd and kube-apiserver on loopback.

mod api;
mod flux;
mod process;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use api::{Api, Reply};
pub use process::{Supervised, free_ports, program};

/// May do anything. The other users have no rights until a test grants some.
pub const ADMIN: &str = "admin";

const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,garbagecollector,namespace,\
                           horizontalpodautoscaling,clusterrole-aggregation";
const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\n\
                            omitStages: [ResponseStarted, ResponseComplete]\n\
                            rules:\n- {level: Metadata, userGroups: [testers]}\n- {level: None}\n";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Runs kube-controller-manager, so that workloads roll out.
    pub controllers: bool,
    /// Besides [`ADMIN`]. Their requests are in [`Server::audit_log`].
    pub users: &'static [&'static str],
    /// Further flags of kube-apiserver.
    pub flags: &'static [&'static str],
}

/// Dereferences to the administrator's [`Api`].
pub struct Server {
    api: Api,
    pub port: u16,
    pub etcd_url: String,
    processes: Vec<Supervised>,
    _sweeper: Supervised,
    directory: TempDir,
}

impl std::ops::Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Server {
    pub fn start() -> Self {
        Self::with(Options::default())
    }

    /// One server for all tests that keep to a namespace of their own and leave Flux's CRDs alone.
    /// It has Flux 2.9.4's CRDs and Deployments, and the controller manager.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Server> = OnceLock::new();
        SHARED.get_or_init(|| {
            let server = Self::with(Options { controllers: true, ..Options::default() });
            server.install_flux("2.9.4");
            server.install_controllers("2.9.4", &[]);
            server
        })
    }

    pub fn with(options: Options) -> Self {
        // Another process can take a port between our choosing it and the server binding it.
        (0..3).find_map(|_| Self::try_start(options)).expect("the chosen ports were taken three times")
    }

    fn try_start(options: Options) -> Option<Self> {
        let directory = TempDir::new().unwrap();
        let (root, sweeper) = (directory.path(), Supervised::sweeper(directory.path()));
        let [port, etcd_port, peer_port] = free_ports();
        let [url, etcd_url, peer_url] = [("https", port), ("http", etcd_port), ("http", peer_port)]
            .map(|(scheme, port)| format!("{scheme}://127.0.0.1:{port}"));

        let mut tokens = format!("{ADMIN}-token,{ADMIN},{ADMIN},system:masters\n");
        tokens.extend(options.users.iter().map(|user| format!("{user}-token,{user},{user},testers\n")));
        fs::write(root.join("tokens.csv"), tokens).unwrap();
        fs::write(root.join("audit-policy.yaml"), AUDIT_POLICY).unwrap();
        for user in options.users.iter().chain(&[ADMIN]) {
            let config = kubeconfig(&[(user, &url, user)], &root.join("certs/apiserver.crt"));
            fs::write(root.join(format!("{user}.kubeconfig")), config.to_string()).unwrap();
        }

        let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<String>>();
        let etcd = words(&format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd_url} --advertise-client-urls={etcd_url}
             --listen-peer-urls={peer_url} --initial-advertise-peer-urls={peer_url}
             --initial-cluster=default={peer_url}"
        ));
        // The serving key, which the server generates, also signs service account tokens.
        let apiserver = words(&format!(
            "--etcd-servers={etcd_url} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
             --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-key-file=certs/apiserver.key --service-account-signing-key-file=certs/apiserver.key
             --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/16
             --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount
             --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log {}",
            options.flags.join(" ")
        ));
        let mut processes: Vec<Supervised> =
            vec![Supervised::start(root, "etcd", &etcd), Supervised::start(root, "kube-apiserver", &apiserver)];

        let logs =
            || ["etcd.log", "kube-apiserver.log"].map(|log| fs::read_to_string(root.join(log)).unwrap()).concat();
        let started = Instant::now();
        let api = loop {
            match Api::connect(&root.join("admin.kubeconfig")) {
                Some(api) if api.is_ready() => break api,
                _ if logs().contains("address already in use") => return None,
                _ => assert!(started.elapsed() < PATIENCE, "the API server did not start:\n{}", logs()),
            }
            std::thread::sleep(Duration::from_millis(200));
        };
        if options.controllers {
            let flags = format!(
                "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=500
                 --kube-api-burst=500 --controllers={CONTROLLERS}"
            );
            processes.push(Supervised::start(root, "kube-controller-manager", &words(&flags)));
        }
        Some(Self { api, port, etcd_url, processes, _sweeper: sweeper, directory })
    }

    /// The path of the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        self.kubeconfig_of(ADMIN)
    }

    /// The path of a kubeconfig whose one context has the user's name.
    pub fn kubeconfig_of(&self, user: &str) -> String {
        self.directory.path().join(format!("{user}.kubeconfig")).to_str().unwrap().to_owned()
    }

    pub fn certificate(&self) -> PathBuf {
        self.directory.path().join("certs/apiserver.crt")
    }

    /// kubectl or helm, as the administrator, with its caches in the server's directory.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env("KUBECONFIG", self.kubeconfig()).env("HOME", self.directory.path());
        command
    }

    /// Runs kubectl, which must succeed, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let output = self.command("kubectl").args(arguments).output().unwrap();
        assert!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// One audit event for each request by the users of [`Options::users`].
    pub fn audit_log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.directory.path().join("audit.log")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        while self.processes.pop().is_some() {}
    }
}

/// A kubeconfig of contexts, each given as its name, server URL and user. The first is the current one.
pub fn kubeconfig(contexts: &[(&str, &str, &str)], certificate: &Path) -> Value {
    let section = |key: &str, body: &dyn Fn(&str, &str, &str) -> Value| -> Vec<Value> {
        contexts.iter().map(|(name, url, user)| json!({"name": name, key: body(name, url, user)})).collect()
    };
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0,
        "clusters": section("cluster", &|_, url, _| json!({"server": url, "certificate-authority": certificate})),
        "users": section("user", &|_, _, user| json!({"token": format!("{user}-token")})),
        "contexts": section("context", &|name, _, _| json!({"cluster": name, "user": name})),
    })
}

/// Polls until `condition` holds, for what the server does in the background.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
