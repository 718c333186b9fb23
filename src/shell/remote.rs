//! Actions on a cluster.

use semver::Version;
use serde_json::{Value, json};

use super::access::Aim;
use super::word::{flag, path, quote};

/// No controller takes this manager over, so what is written under it outlives a reconcile.
pub const LASTING_MANAGER: &str = "flux-client-side-apply";
const PATIENCE: &str = "10m";

/// The flags of `flux install`, which remembers none of them. Each is None or empty where it has its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstallOptions {
    /// Always stated, since the CLI's default comes from the environment.
    pub namespace: String,
    pub components: Option<Vec<&'static str>>,
    pub extra_components: Vec<&'static str>,
    pub registry: Option<String>,
    pub image_pull_secret: Option<String>,
    pub cluster_domain: Option<String>,
    pub log_level: Option<String>,
    pub toleration_keys: Vec<String>,
    pub watches_one_namespace: bool,
    pub lacks_network_policy: bool,
}

impl InstallOptions {
    /// Each after a space.
    pub fn flags(&self, version: &Version) -> String {
        let list = |words: String| Some(words).filter(|words| !words.is_empty());
        let flags: [(&str, Option<String>); 11] = [
            ("version", Some(format!("v{version}"))),
            ("namespace", Some(self.namespace.clone())),
            ("components", self.components.as_ref().map(|names| names.join(","))),
            ("components-extra", list(self.extra_components.join(","))),
            ("registry", self.registry.clone()),
            ("image-pull-secret", self.image_pull_secret.clone()),
            ("cluster-domain", self.cluster_domain.clone()),
            ("log-level", self.log_level.clone()),
            ("toleration-keys", list(self.toleration_keys.join(","))),
            ("watch-all-namespaces", self.watches_one_namespace.then(|| "false".to_owned())),
            ("network-policy", self.lacks_network_policy.then(|| "false".to_owned())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(format!(" --{name}={}", quote(&value?)))).collect()
    }
}

pub(super) fn release_url(version: &Version) -> String {
    format!("https://github.com/fluxcd/flux2/releases/download/v{version}/install.yaml")
}

/// One cluster's Flux objects as they were before one hop.
#[derive(Clone, Debug, PartialEq)]
pub struct Backup {
    pub from: Version,
    pub to: Version,
}

impl Backup {
    /// The context is a directory rather than a part of the name, so that no character of it has to be dropped.
    fn file(&self, aim: &Aim<'_>) -> String {
        let name = format!("{}-to-{}{}.yaml", self.from, self.to, aim.kubeconfig_mark());
        match aim.context_word().strip_prefix('"').and_then(|word| word.strip_suffix('"')) {
            Some(variable) => format!("\"$HOME/flux-backups/{variable}/{name}\""),
            None => format!("\"$HOME\"/flux-backups/{}/{name}", aim.context_word()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectName {
    /// Such as `deployments.apps`.
    pub resource: String,
    /// Empty for a cluster-scoped object. None if the user has to say.
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ObjectAction {
    Show,
    JsonPatch(Vec<Value>),
    /// As a manager whose writes Flux leaves alone.
    LastingJsonPatch(Vec<Value>),
    RequestReconcile,
    /// Gives `replicas` a second owner, without which it drops to 1 when it leaves Git.
    HandOverReplicas {
        api_version: String,
        kind: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remote {
    Object(ObjectName, ObjectAction),
    /// A second run writes a second file, since it may see what the hop has already changed.
    Save(Backup),
    IsSaved(Backup),
    /// `narrowing` holds further words of `fix`, already quoted.
    MigrateStorage {
        apply: bool,
        narrowing: String,
    },
    /// `inputs` are the words, already quoted, that named the files and the config in this run.
    Audit {
        inputs: String,
        target: Option<Version>,
        cli: Option<Version>,
    },
    KubernetesVersion,
    /// `flux` is a release, or a minor where the patch is not known.
    Gate {
        flux: String,
        before: Option<Backup>,
    },
    RequestReconcileOfAll,
    /// Of the Kustomization that applies Flux itself.
    SuspendOwner(bool),
    OwnerIsSuspended,
    OperatorImage,
    Install(Version, InstallOptions),
    ApplyRelease(Version),
    UpgradeChart {
        release: String,
        namespace: String,
        chart: Version,
    },
}

impl Remote {
    pub fn migrate_storage(apply: bool) -> Self {
        Self::MigrateStorage { apply, narrowing: String::new() }
    }

    /// Every line but the last ends the command if it fails.
    pub(super) fn lines(&self, aim: &Aim<'_>) -> Vec<String> {
        let kubectl: String = aim.run("kubectl");
        let kinds = |pattern: &str| {
            format!("kinds=$({kubectl} get crd -o name | grep -o '[^/]*{pattern}$' | paste -sd, -) || exit")
        };
        match self {
            Self::Object(object, action) => vec![on_object(&kubectl, object, action)],
            Self::Save(backup) => vec![
                "umask 077 && set -o noclobber".to_owned(),
                format!("backup={}", backup.file(aim)),
                kinds("fluxcd[^/]*"),
                format!("objects=$({kubectl} get \"${{kinds:?}}\" -A -o yaml --show-managed-fields) || exit"),
                r#"if test -e "$backup"; then backup="$backup.$(date +%s)"; fi"#.to_owned(),
                r#"mkdir -p "${backup%/*}" || exit"#.to_owned(),
                r#"printf '%s\n' "$objects" > "$backup""#.to_owned(),
            ],
            Self::IsSaved(backup) => vec![format!("test -s {}", backup.file(aim))],
            Self::MigrateStorage { apply, narrowing } => {
                vec![format!("{}{narrowing}{}", aim.run("fluxaudit fix"), if *apply { " --apply" } else { "" })]
            }
            Self::Audit { inputs, target, cli } => {
                let versions = [("--target", target), ("--cli-version", cli)].into_iter();
                let versions = versions.filter_map(|(name, version)| Some(format!(" {name} {}", version.as_ref()?)));
                vec![aim.run(&format!("fluxaudit audit{inputs}")) + &versions.collect::<String>()]
            }
            Self::KubernetesVersion => vec![format!("{kubectl} version")],
            Self::Gate { flux, before } => {
                let before: String = before.iter().map(|backup| format!(" --before {}", backup.file(aim))).collect();
                vec![format!("{}{}{before} --wait {PATIENCE}", aim.run("fluxaudit gate"), flag("--flux", flux))]
            }
            Self::RequestReconcileOfAll => vec![
                kinds(r"\.toolkit\.fluxcd\.io"),
                format!("{kubectl} annotate \"${{kinds:?}}\" --all -A {}", reconcile_request()),
            ],
            Self::SuspendOwner(suspend) => {
                let patch: String = quote(&json!({"spec": {"suspend": suspend}}).to_string());
                let arguments = format!("--field-manager={LASTING_MANAGER} --type=merge -p {patch}");
                vec![find_owner(&kubectl), format!("{kubectl} patch {OWNER} {arguments}")]
            }
            Self::OwnerIsSuspended => vec![
                find_owner(&kubectl),
                format!("{kubectl} get {OWNER} -o 'jsonpath={{.spec.suspend}}' | grep -x true"),
            ],
            Self::OperatorImage => {
                vec![format!("{kubectl} get deployments -A -l app.kubernetes.io/name=flux-operator -o wide")]
            }
            // Reading a cluster does not cover NetworkPolicies, so the command asks.
            Self::Install(version, options) => vec![
                format!(
                    "policies=$({kubectl}{} get networkpolicy allow-egress allow-scraping allow-webhooks --ignore-not-found -o name) || exit",
                    flag("-n", &options.namespace)
                ),
                r#"if test -n "$policies"; then policies=true; else policies=false; fi"#.to_owned(),
                format!("{}{} --network-policy=\"$policies\"", aim.run("flux install"), options.flags(version)),
            ],
            // kubectl goes on after a refused CRD, and would start the new controllers without it.
            Self::ApplyRelease(version) => {
                let apply = format!("printf '%s\\n' \"$manifests\" | {kubectl} apply --server-side --force-conflicts");
                vec![
                    format!("manifests=$(curl -fsSL {}) || exit", release_url(version)),
                    format!("{apply} --dry-run=server -f - || exit"),
                    format!("{apply} -f -"),
                ]
            }
            // Were flux2 only a subchart, upgrading the release to it would delete all else in the release.
            // `--reuse-values` would keep the old chart's image tags.
            Self::UpgradeChart { release, namespace, chart } => {
                let helm = format!("{}{}", aim.run("helm"), flag("-n", namespace));
                let (release, source) = (path(release), "oci://ghcr.io/fluxcd-community/charts/flux2");
                vec![
                    format!("{helm} get metadata {release} -o yaml | grep -x 'chart: flux2' || exit"),
                    format!("{helm} upgrade {release} {source} --version {chart} --reset-then-reuse-values"),
                ]
            }
        }
    }
}

const OWNER: &str = r#"kustomizations.kustomize.toolkit.fluxcd.io "${owner#*/}" -n "${owner%%/*}""#;

/// Sets `owner` to `NAMESPACE/NAME`, from the labels of Flux's own CRD. Without them kubectl refuses the empty name.
fn find_owner(kubectl: &str) -> String {
    let label = |key: &str| format!(r"{{.metadata.labels.kustomize\.toolkit\.fluxcd\.io/{key}}}");
    let (namespace, name) = (label("namespace"), label("name"));
    format!(
        "owner=$({kubectl} get crd gitrepositories.source.toolkit.fluxcd.io -o 'jsonpath={namespace}/{name}') || exit"
    )
}

fn reconcile_request() -> String {
    format!("--overwrite --field-manager={LASTING_MANAGER} reconcile.fluxcd.io/requestedAt=\"$(date +%s)\"")
}

fn on_object(kubectl: &str, object: &ObjectName, action: &ObjectAction) -> String {
    let kubectl: String = match object.namespace.as_deref() {
        Some("") => kubectl.to_owned(),
        Some(namespace) => format!("{kubectl}{}", flag("-n", namespace)),
        None => format!("{kubectl} --namespace=\"${{NAMESPACE:?}}\""),
    };
    let name: String = path(&format!("{}/{}", object.resource, object.name));
    let patch = |operations: &[Value]| format!("--type=json -p {}", quote(&json!(operations).to_string()));
    match action {
        ObjectAction::Show => format!("{kubectl} get {name} -o yaml"),
        ObjectAction::JsonPatch(operations) => format!("{kubectl} patch {name} {}", patch(operations)),
        ObjectAction::LastingJsonPatch(operations) => {
            format!("{kubectl} patch {name} --field-manager={LASTING_MANAGER} {}", patch(operations))
        }
        ObjectAction::RequestReconcile => format!("{kubectl} annotate {name} {}", reconcile_request()),
        ObjectAction::HandOverReplicas { api_version, kind } => {
            let identity: Value = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": object.name}});
            let opening: String = identity.to_string().replace('\\', r"\\").replace('%', "%%");
            let template: String = format!(r#"{},"spec":{{"replicas":%s}}}}"#, &opening[..opening.len() - 1]);
            format!(
                "replicas=$({kubectl} get {name} -o 'jsonpath={{.spec.replicas}}') && printf {} \"$replicas\" | {kubectl} apply --server-side --field-manager={LASTING_MANAGER} -f -",
                quote(&template)
            )
        }
    }
}
