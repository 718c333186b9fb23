//! `dry-run-refused`: what a cluster has said of the next apply.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Context, Output, applied_by};
use crate::build::leaves;
use crate::catalog::Rule;
use crate::drift::KUSTOMIZE_PREFIX;
use crate::finding::{Finding, Remedy, Severity, counted};
use crate::inventory::{Answer, AppliedObject, Applier, Concealer, Gap, ObjectRef};
use crate::yaml::{Node, Path};

pub fn check(context: &Context<'_>, output: &mut Output) {
    let Some(dry_run) = &context.inventory.dry_run else { return };
    let mut unanswered: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for ([tree, kustomization, index], answer) in &dry_run.answers {
        let tree = &context.inventory.applied.trees[*tree];
        let object =
            AppliedObject { by: Applier { tree, kustomization: &tree.kustomizations[*kustomization] }, index: *index };
        match answer {
            Answer::Refused { field, message } => {
                output.findings.extend(refused(context, object, field.as_deref(), message))
            }
            Answer::Unanswered(why) => *unanswered.entry((&tree.name, why)).or_default() += 1,
            Answer::Accepted | Answer::Premature => {}
        }
    }
    for ((cluster, why), count) in unanswered {
        let gap = Gap::new(format!("the dry run of {}", counted(count, "object")), why);
        output.gaps.push(Gap { cluster: Some(cluster.to_owned()), ..gap });
    }
    let premature: usize = dry_run.answers.iter().filter(|(_, answer)| matches!(answer, Answer::Premature)).count();
    let reasons =
        [(premature, "the cluster lacks their kind or namespace"), (dry_run.left_out, "a value in them is not known")];
    for (count, why) in reasons.into_iter().filter(|(count, _)| *count > 0) {
        output.notes.push(format!("the dry run did not cover {}, since {why}", counted(count, "object")));
    }
    if dry_run.answers.is_empty() {
        output.gaps.push(Gap::new("the dry run", "nothing was built for a cluster that was read; name its repository"));
    }
}

fn refused(context: &Context<'_>, object: AppliedObject<'_>, field: Option<&str>, message: &str) -> Option<Finding> {
    let (by, inventory) = (object.by, context.inventory);
    let definition: &Node = &by.kustomization.definition.node;
    let force: Option<&Node> = object.node().at("metadata.annotations").get(&format!("{KUSTOMIZE_PREFIX}force"));
    let is_forced: bool = definition.at("spec.force").as_bool() == Some(true)
        || force.and_then(Node::as_str).is_some_and(|value| value.eq_ignore_ascii_case("enabled"));
    // Flux then deletes the object, and makes it again.
    if is_forced && !by.kustomization.is_release() && message.contains("immutable") {
        return None;
    }
    let conceal = |text: &str| by.conceal(text);
    let own = ObjectRef::of(object.node());
    let message: String = format!(
        "the cluster refuses {} {}: {}",
        own.kind,
        conceal(&own.name),
        conceal(&without_secrets(object, message))
    );
    let about: ObjectRef = if by.kustomization.is_release() { by.reference() } else { object.reference() };
    let severity = if by.is_certain() { Severity::Error } else { Severity::Warning };
    Some(Finding {
        location: object.locate(inventory.repository, &inventory.usage, &Path::from_dotted(field.unwrap_or_default())),
        applied_by: Some(applied_by::names([by].into_iter())),
        ..Finding::new(Rule::DryRunRefused, severity, message)
            .about(about)
            .in_cluster(&by.tree.name)
            .remedy(Remedy::manual("correct what the server names"))
    })
}

/// The server and its webhooks quote values, of the new object and of the live one.
fn without_secrets(object: AppliedObject<'_>, message: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"( value|got|Too long): ?(?:"(?:[^"\\]|\\.)*"|[^\s{]*\{.*\}|-?\d+)|, got &.*"#)
            .expect("a valid pattern")
    });
    let node: &Node = object.node();
    let secret: Vec<&Node> = match node.str_at("kind") {
        _ if object.by.kustomization.is_release() => node
            .entries()
            .iter()
            .filter(|it| !["apiVersion", "kind", "metadata"].contains(&&*it.key))
            .map(|it| &it.value)
            .collect(),
        Some("Secret") => vec![node.at("data"), node.at("stringData")],
        _ => vec![node.at("spec.values")],
    };
    let values: Vec<String> = leaves(&serde_json::json!(secret));
    let concealer = Concealer::default().with_values("value", values.iter().map(|value| (value.as_str(), true)));
    let message: String = concealer.conceal_text(&QUOTED.replace_all(message, "$1")).replace('\n', " ");
    message[..message.floor_char_boundary(500)].trim().to_owned()
}
