//! Why a request failed, and what would make it succeed.

use serde::Deserialize;

use crate::inventory::{ApiKind, Gap};

const LONGEST_MESSAGE: usize = 300;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the credentials were refused (401); they may have expired, so log in again")]
    Unauthorized,
    #[error("these credentials are not allowed to (403)")]
    Forbidden,
    #[error("the server does not have it (404)")]
    NotFound,
    /// With the token that resumes the list, if the server offers one.
    #[error("the list kept expiring before its last page (410)")]
    Expired(Option<String>),
    #[error("some objects are stored as {0}, which their CRD no longer has")]
    StoredVersionGone(String),
    #[error("the server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Credentials(String),
    #[error("the answer is not what an API server sends: {0}")]
    Malformed(String),
    #[error("the dump does not hold them")]
    NotDumped,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    metadata: ListMetadata,
}

#[derive(Default, Deserialize)]
pub struct ListMetadata {
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

impl Fault {
    /// The body is a `Status`, or plain text from the server's outer layers or a proxy.
    pub fn of_response(code: u16, body: &[u8]) -> Self {
        let as_text = |_| Status { message: String::from_utf8_lossy(body).into_owned(), ..Status::default() };
        let status: Status = serde_json::from_slice(body).unwrap_or_else(as_text);
        if let Some((_, rest)) = status.message.split_once("convert CR from an invalid group/version: ") {
            let is_name = |letter: &char| letter.is_ascii_alphanumeric() || "./-".contains(*letter);
            return Self::StoredVersionGone(rest.chars().take_while(is_name).collect());
        }
        match code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotFound,
            410 => Self::Expired(status.metadata.next.filter(|token| !token.is_empty())),
            _ => {
                let first_line = status.message.trim().lines().next().unwrap_or_default();
                Self::Refused { code, message: first_line.chars().take(LONGEST_MESSAGE).collect() }
            }
        }
    }

    /// Says where the text went wrong but not what it holds, which may be secret.
    pub fn of_json(error: &serde_json::Error) -> Self {
        Self::Malformed(format!(
            "unexpected or too deeply nested JSON at line {}, column {}",
            error.line(),
            error.column()
        ))
    }

    /// `what` could not be read, as it takes objects of `kind`.
    pub fn gap(&self, what: impl Into<String>, kind: &ApiKind) -> Gap {
        let why = match self {
            Self::Forbidden => {
                format!("forbidden (403); grant {}", rbac_rule(&kind.group, &kind.plural, &["get", "list"]))
            }
            Self::StoredVersionGone(version) => format!(
                "{self}, so every list fails: status.storedVersions was trimmed before they were rewritten. \
                 Put {version} back in the CRD {} and in its status.storedVersions, \
                 run `fluxaudit fix --cluster --apply`, and only then remove it",
                kind.resource()
            ),
            Self::NotDumped => {
                format!("{self}; add the output of `kubectl get {} -A -o json --show-managed-fields`", kind.resource())
            }
            _ => self.to_string(),
        };
        Gap::new(what, why)
    }
}

/// The rule is YAML, ready to paste into a role.
pub fn rbac_rule(group: &str, resource: &str, verbs: &[&str]) -> String {
    format!("the RBAC rule {{apiGroups: [{group:?}], resources: [{resource:?}], verbs: {verbs:?}}}")
}
