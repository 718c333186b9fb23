//! What becomes of a change that the API server refuses.

use super::document::{Action, Change, Hazard};
use super::mask::Mask;
use super::pair::Pair;
use crate::catalog::Rule;
use crate::drift::{Refusal, Writer, data_lost_with, is_workload, recreation_warning};
use crate::finding::Severity;

/// What a refusal costs beyond the one object.
pub fn consequence(pair: &Pair<'_>) -> &'static str {
    if pair.after.is_helm() {
        "so the Helm upgrade will fail"
    } else {
        "so every reconcile of its Kustomization will fail"
    }
}

/// `holder` is another manager whose field is in the way.
pub fn refuse(
    change: &mut Change,
    pair: &Pair<'_>,
    refusal: &Refusal,
    holder: Option<&Writer>,
    recreates: bool,
    mask: &Mask,
) {
    let field_path: String = refusal.involved.first().map(|field| mask.text(&field.to_string())).unwrap_or_default();
    let cause: String = format!("the server refuses {field_path}: {}", refusal.reason);
    if recreates {
        return recreate(change, &cause);
    }
    let (left, advice): (String, String) = match holder {
        Some(Writer { manager, .. }) => (
            format!("what {manager} owns is left behind, and "),
            format!(
                "first delete that by hand or, if {manager} no longer writes here, release its fields with \
                 `fluxaudit fix --cluster --release-manager`"
            ),
        ),
        None if refusal.is_permanent => {
            (String::new(), format!("leave the field as it is. {}", recreation_warning(&change.key)))
        }
        None => {
            (String::new(), "set the conflicting field in Git too, or delete it from the live object first".to_owned())
        }
    };
    let message: String = format!("{left}{cause}, {}", consequence(pair));
    (change.action, change.restarts_pods) = (Action::Refused, false);
    change.hazards.push(Hazard { rule: Rule::NextApplyFails, severity: Severity::Error, message, advice });
}

pub fn recreate(change: &mut Change, cause: &str) {
    let key = &change.key;
    let lost: String =
        data_lost_with(&key.group, &key.kind).map(|it| format!(", which deletes {it}")).unwrap_or_default();
    (change.action, change.restarts_pods) = (Action::Recreated, is_workload(&key.group, &key.kind));
    // Running a Job again is what `force` is for.
    let severity: Severity = if key.is("batch", "Job") { Severity::Info } else { Severity::Warning };
    change.hazards.push(Hazard {
        rule: Rule::NextApplyDeletes,
        severity,
        message: format!("{cause}, and `force` is on, so Flux will delete the object and create it again{lost}"),
        advice: "if the object must live on, leave the field as it is".to_owned(),
    });
}
