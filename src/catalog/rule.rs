//! Every rule, declared once: its id, its topic and its page.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::spelling::nearest;

/// What a rule is about, which decides what `fix` and `plan` do with its findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The API version of an object.
    Version,
    /// A field of an object.
    Field,
    /// A version or a field that is named from elsewhere.
    Reference,
    Behaviour,
    Build,
    /// An API of Kubernetes itself.
    Kubernetes,
    /// Versions of programs that must fit each other.
    Skew,
    Installation,
    /// What a cluster has stored.
    Storage,
    Drift,
    /// Whether a Flux object reconciles.
    Health,
    /// What the working tree does to a cluster that is behind it.
    NextApply,
    Config,
}

macro_rules! rules {
    ($($name:ident $id:literal $topic:ident,)*) => {
        /// In the order of their ids.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($name,)*
        }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$name,)*];

            pub fn id(self) -> &'static str {
                match self {
                    $(Rule::$name => $id,)*
                }
            }

            pub fn topic(self) -> Topic {
                match self {
                    $(Rule::$name => Topic::$topic,)*
                }
            }

            fn page(self) -> &'static str {
                match self {
                    $(Rule::$name => include_str!(concat!("../../rules/pages/", $id, ".md")),)*
                }
            }
        }
    };
}

rules! {
    ApiDeprecated "api-deprecated" Version,
    ApiNotServed "api-not-served" Version,
    ApiRemoved "api-removed" Version,
    ApiUnknown "api-unknown" Version,
    BehaviourChange "behaviour-change" Behaviour,
    BuildFailed "build-failed" Build,
    CliSkew "cli-skew" Skew,
    CliUnpinned "cli-unpinned" Installation,
    CommitTemplate "commit-template" Behaviour,
    ControllerFlag "controller-flag" Behaviour,
    ControllerSkew "controller-skew" Skew,
    CrdPatchIndex "crd-patch-index" Build,
    DryRunRefused "dry-run-refused" Build,
    EndOfLife "end-of-life" Installation,
    ExpiredIgnore "expired-ignore" Config,
    FieldDead "field-dead" Field,
    FieldDeprecated "field-deprecated" Field,
    FieldInvalid "field-invalid" Field,
    FieldRemoved "field-removed" Field,
    FieldUnknown "field-unknown" Field,
    FluxDowngrade "flux-downgrade" Installation,
    FluxV1 "flux-v1" Installation,
    ForeignManager "foreign-manager" Drift,
    HelmApply "helm-apply" Behaviour,
    HelmChange "helm-change" Behaviour,
    HelmStoredApi "helm-stored-api" Storage,
    InvalidIgnore "invalid-ignore" Config,
    KubernetesApiDeprecated "kubernetes-api-deprecated" Kubernetes,
    KubernetesApiRemoved "kubernetes-api-removed" Kubernetes,
    KubernetesSkew "kubernetes-skew" Skew,
    LatentOwner "latent-owner" Drift,
    ManagedFieldsVersion "managed-fields-version" Storage,
    NextApplyDeletes "next-apply-deletes" NextApply,
    NextApplyFails "next-apply-fails" NextApply,
    NotInGit "not-in-git" Storage,
    NotReady "not-ready" Health,
    ObjectMissing "object-missing" Drift,
    OperatorChild "operator-child" Drift,
    OperatorSkew "operator-skew" Skew,
    PlaceholderField "placeholder-field" Drift,
    ReleaseUninstalled "release-uninstalled" NextApply,
    ReloaderStrategy "reloader-strategy" Drift,
    ReplicasAutoscaled "replicas-autoscaled" Drift,
    RestartAnnotation "restart-annotation" Drift,
    SecondDeployer "second-deployer" Drift,
    StaleReference "stale-reference" Reference,
    StoredField "stored-field" Storage,
    StoredVersion "stored-version" Storage,
    Suspended "suspended" Health,
    TwoOwners "two-owners" Drift,
    UnattendedUpgrade "unattended-upgrade" Installation,
    UndefinedVariable "undefined-variable" Behaviour,
    UntrackedObject "untracked-object" Drift,
    UnusedIgnore "unused-ignore" Config,
}

impl Rule {
    /// One sentence.
    pub fn summary(self) -> &'static str {
        self.page().lines().next().unwrap_or_default()
    }

    /// Markdown, with second-level headings: the one text behind `explain`, the rule reference and SARIF.
    pub fn body(self) -> &'static str {
        self.page()[self.summary().len()..].trim()
    }

    /// Whether a user expects `fix` to deal with its findings in files, even those without an edit.
    pub fn is_migration(self) -> bool {
        matches!(self.topic(), Topic::Version | Topic::Field | Topic::Reference | Topic::Kubernetes)
    }

    /// Whether a plan has a step of its own for its findings, or the upgrade itself ends them.
    pub fn is_handled_by_plan(self) -> bool {
        matches!(
            self,
            Rule::StoredVersion
                | Rule::KubernetesSkew
                | Rule::EndOfLife
                | Rule::ControllerSkew
                | Rule::OperatorSkew
                | Rule::CliUnpinned
        )
    }

    /// Its name in a baseline's fingerprints. A catalog that learns of a removal must not change them.
    pub fn family(self) -> &'static str {
        match self {
            Rule::ApiRemoved | Rule::ApiDeprecated => "api",
            Rule::FieldRemoved | Rule::FieldDeprecated => "field",
            Rule::KubernetesApiRemoved | Rule::KubernetesApiDeprecated => "kubernetes-api",
            _ => self.id(),
        }
    }
}

/// The error suggests the nearest id.
impl FromStr for Rule {
    type Err = anyhow::Error;

    fn from_str(id: &str) -> anyhow::Result<Self> {
        Rule::ALL.iter().copied().find(|rule| rule.id() == id).ok_or_else(|| {
            let ids = Rule::ALL.iter().map(|rule| rule.id());
            let suggestion = nearest(id, ids).map(|near| format!(" (did you mean `{near}`?)"));
            anyhow::anyhow!("there is no rule `{id}`{}; `fluxaudit rules` lists them", suggestion.unwrap_or_default())
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.id())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.id())
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
