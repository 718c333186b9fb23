//! Asks a cluster about each apply, so that its schemas, CEL rules and webhooks answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use http::Method;
use serde_json::Value;

use super::connect::Kubeconfig;
use super::fault::{Fault, rbac_rule};
use super::fleet::{block_on, progress_bar};
use super::server::{Server, collection_path, object_path};
use super::source::in_parallel;
use crate::inventory::{Answer, ApiKind, Trial, split_api_version};

fn text<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// One answer for each trial.
pub fn dry_run(kubeconfig: &Kubeconfig, context: &str, timeout: Duration, trials: &[Trial]) -> Result<Vec<Answer>> {
    block_on(async {
        let server = Server::new(kubeconfig.connect(context, timeout).await?, progress_bar("Asking"));
        server.progress.set_length(trials.len() as u64);
        let groups: BTreeSet<&str> =
            trials.iter().map(|it| split_api_version(text(&it.object, "/apiVersion")).0).collect();
        let kinds = in_parallel(groups.iter().map(|group| server.kinds_in(group))).await;
        let kinds: BTreeMap<&str, Result<Vec<ApiKind>, Fault>> = groups.into_iter().zip(kinds).collect();
        let ask = async |trial: &Trial| {
            let (group, version) = split_api_version(text(&trial.object, "/apiVersion"));
            let is_its = |kind: &&ApiKind| {
                kind.kind == text(&trial.object, "/kind") && kind.served.iter().any(|it| it == version)
            };
            let answer: Result<Answer, Fault> = match kinds[group].as_ref().map(|kinds| kinds.iter().find(is_its)) {
                Ok(Some(kind)) => ask_about(&server, kind, version, trial).await,
                Ok(None) => Ok(Answer::Premature),
                Err(fault) => Err(fault.clone()),
            };
            server.progress.inc(1);
            answer.unwrap_or_else(|fault| Answer::Unanswered(fault.to_string()))
        };
        Ok(in_parallel(trials.iter().map(ask)).await)
    })
}

async fn ask_about(server: &Server, kind: &ApiKind, version: &str, trial: &Trial) -> Result<Answer, Fault> {
    let namespace: &str =
        Some(text(&trial.object, "/metadata/namespace")).filter(|it| !it.is_empty()).unwrap_or(&trial.namespace);
    if kind.namespaced && namespace.is_empty() {
        return Ok(Answer::Refused { field: Some("metadata".to_owned()), message: "it has no namespace".to_owned() });
    }
    let mut object: Value = trial.object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut().filter(|_| !kind.namespaced) {
        metadata.remove("namespace");
    }
    let (body, manager) = (object.to_string(), format!("fieldManager={}", trial.manager));
    let path: String = object_path(kind, version, namespace, text(&object, "/metadata/name"));
    let transport = &server.transport;
    let create = async || {
        transport
            .dry_run(Method::POST, &collection_path(kind, version, namespace), &manager, ("application/json", &body))
            .await
    };
    let applies: bool = trial.is_server_side && !trial.is_only_created;
    let mut reply = match applies {
        true => {
            transport
                .dry_run(
                    Method::PATCH,
                    &path,
                    &format!("{manager}&force=true"),
                    ("application/apply-patch+yaml", &body),
                )
                .await?
        }
        false => create().await?,
    };
    let exists: bool = reply.code == 409 && !applies;
    if exists && trial.is_only_created {
        return Ok(Answer::Accepted);
    } else if exists {
        // A merge patch replaces a list whole, as Helm's own patch does with the items that it wrote.
        reply = transport.dry_run(Method::PATCH, &path, &manager, ("application/merge-patch+json", &body)).await?;
    }
    let status: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let message: &str = text(&status, "/message");
    Ok(match reply.code {
        200..300 => Answer::Accepted,
        404 => Answer::Premature,
        403 if message.contains(" cannot patch resource ") || message.contains(" cannot create resource ") => {
            Answer::Unanswered(format!(
                "forbidden (403); grant {}",
                rbac_rule(&kind.group, &kind.plural, &["create", "patch"])
            ))
        }
        // These refusals are about our credentials, and say nothing of Flux's.
        403 if message.contains("attempting to grant RBAC permissions") => {
            Answer::Unanswered("forbidden (403): it grants rights that these credentials lack".to_owned())
        }
        400 if message.contains("does not support dry run") => {
            Answer::Unanswered("a webhook does not support dry runs".to_owned())
        }
        400 | 403 | 413 | 422 => refusal(&status),
        500 if message.contains("failed to create typed patch object") => refusal(&status),
        code => Answer::Unanswered(format!("the server answered {code}")),
    })
}

fn refusal(status: &Value) -> Answer {
    let message: &str = text(status, "/message");
    // What comes before only names the object again.
    let cause = [" is invalid: ", " is forbidden: ", "): ."].iter().find_map(|end| Some(message.split_once(end)?.1));
    let field: Option<&str> = Some(text(status, "/details/causes/0/field")).filter(|field| !field.is_empty());
    Answer::Refused { field: field.map(str::to_owned), message: cause.unwrap_or(message).to_owned() }
}
