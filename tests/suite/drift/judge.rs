//! Compares the predictions for one Kustomization with what a real reconcile then did.

use serde_json::Value;

/// What the clean-up deletes, and the labels that flip between two owners. Neither is anybody's edit.
const BOOKKEEPING: [&str; 3] = [
    ".metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
    ".metadata.labels.kustomize.toolkit.fluxcd.io/name",
    ".metadata.labels.kustomize.toolkit.fluxcd.io/namespace",
];

/// The findings that say what happens to one field or to a missing object.
pub fn predictions(findings: &[Value]) -> Vec<&Value> {
    findings.iter().filter(|it| it["rule"] == "foreign-manager" || it["rule"] == "object-missing").collect()
}

/// Of every prediction, sorted.
pub fn summaries(findings: &[Value]) -> Vec<String> {
    let mut summaries: Vec<String> = predictions(findings).into_iter().map(summary).collect();
    summaries.sort();
    summaries
}

/// Such as `removed .spec.paused by kubectl-rollout`, with `, restart` and `, uncertain` where they hold.
fn summary(finding: &Value) -> String {
    let drift: &Value = &finding["drift"];
    let manager: String = drift["manager"].as_str().map(|name| format!(" by {name}")).unwrap_or_default();
    let restart: &str = if drift["restartsPods"] == true { ", restart" } else { "" };
    let doubt: &str = if drift["certain"] == true { "" } else { ", uncertain" };
    let field: String = field(finding).replace(".spec.template.spec.containers[name=\"app\"]", "app");
    format!("{} {field}{manager}{restart}{doubt}", drift["outcome"].as_str().unwrap())
}

pub fn is_certain(finding: &Value) -> bool {
    finding["drift"]["certain"] == true
}

fn field(finding: &Value) -> &str {
    finding["drift"]["field"].as_str().unwrap()
}

fn outcome(finding: &Value) -> &str {
    finding["drift"]["outcome"].as_str().unwrap()
}

fn is_within(field: &str, ancestor: &str) -> bool {
    ancestor == "." || field.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn strings<'c>(change: &'c Value, key: &str) -> impl Iterator<Item = &'c str> {
    change[key].as_array().into_iter().flatten().map(|text| text.as_str().unwrap())
}

fn changes(observed: &Value) -> &[Value] {
    observed["changes"].as_array().map_or(&[], Vec::as_slice)
}

fn is_about(finding: &Value, change: &Value) -> bool {
    finding["object"]["kind"] == change["kind"] && finding["object"]["name"] == change["name"]
}

/// Each certain prediction that did not come true.
pub fn unfulfilled(findings: &[Value], observed: &Value) -> Vec<String> {
    let predictions: Vec<&Value> = predictions(findings);
    let is_wrong = |finding: &&&Value| {
        let change: &Value = changes(observed).iter().find(|change| is_about(finding, change)).unwrap_or(&Value::Null);
        let own: Vec<&Value> =
            predictions.iter().copied().filter(|other| other["object"] == finding["object"]).collect();
        let restarts: bool = finding["drift"]["restartsPods"] == true;
        !came_true(finding, &own, change, observed["error"].is_string()) || (restarts && change["podsRestart"] != true)
    };
    let wrong = predictions.iter().filter(|finding| is_certain(finding)).filter(is_wrong);
    wrong.map(|finding| format!("did not come true: {}", summary(finding))).collect()
}

/// Those, and each change that no prediction announced.
pub fn disagreements(findings: &[Value], observed: &Value) -> Vec<String> {
    let predictions: Vec<&Value> = predictions(findings);
    let mut wrong: Vec<String> = unfulfilled(findings, observed);
    // An uncertain prediction allows for any outcome.
    if observed["error"].is_string() && !predictions.iter().any(|it| outcome(it) == "blocked" || !is_certain(it)) {
        wrong.push(format!("unannounced failure: {}", observed["error"]));
    }
    for change in changes(observed) {
        let own: Vec<&Value> = predictions.iter().copied().filter(|finding| is_about(finding, change)).collect();
        let is_uncertain: bool = own.iter().any(|finding| !is_certain(finding));
        let has_change: bool = own.iter().any(|finding| outcome(finding) != "kept");
        let fields = ["restored", "reverted", "removed"].into_iter().flat_map(|key| strings(change, key));
        let is_announced = |changed: &&str| {
            BOOKKEEPING.contains(changed)
                || own.iter().any(|it| is_within(changed, field(it)) || is_within(field(it), changed))
        };
        wrong.extend(fields.filter(|it| !is_uncertain && !is_announced(it)).map(|it| format!("unannounced: {it}")));
        if change["podsRestart"] == true && !is_uncertain && !own.iter().any(|it| it["drift"]["restartsPods"] == true) {
            wrong.push("unannounced restart".to_owned());
        }
        if (change["created"] == true || change["reordered"].is_array()) && !has_change && !is_uncertain {
            wrong.push(format!("unannounced: {change}"));
        }
    }
    wrong
}

fn came_true(finding: &Value, siblings: &[&Value], change: &Value, has_failed: bool) -> bool {
    let own: &str = field(finding);
    // A change belongs to the most specific prediction.
    let is_elsewhere =
        |changed: &str| siblings.iter().any(|it| field(it).len() > own.len() && is_within(changed, field(it)));
    let happened = |key: &str| {
        strings(change, key)
            .any(|changed| is_within(own, changed) || (is_within(changed, own) && !is_elsewhere(changed)))
    };
    let is_reordered: bool = strings(change, "reordered").any(|key| own.ends_with(key));
    match outcome(finding) {
        "blocked" => has_failed,
        "kept" => change["created"] != true && !["restored", "reverted", "removed"].into_iter().any(happened),
        _ if change["created"] == true => true,
        "reverted" | "fight" => happened("reverted") || is_reordered,
        "removed" => happened("removed"),
        // Only the server's schema tells that an emptied map is atomic.
        "restored" => happened("restored") || strings(change, "reverted").any(|map| map != own && is_within(own, map)),
        _ => false,
    }
}

#[test]
fn a_wrong_or_missing_prediction_is_a_disagreement() {
    use serde_json::json;
    let predict = |outcome: &str, restarts: bool| {
        let drift: Value = json!({"field": ".spec.a", "outcome": outcome, "restartsPods": restarts, "certain": true});
        [json!({"rule": "foreign-manager", "object": {"kind": "K", "name": "n"}, "drift": drift})]
    };
    let removal = |restarts: bool| json!({"changes": [{"kind": "K", "name": "n", "removed": [".spec.a.b"], "podsRestart": restarts}]});
    assert!(disagreements(&predict("removed", true), &removal(true)).is_empty());
    for (findings, observed) in [
        (&predict("removed", false)[..], removal(true)),
        (&predict("removed", true), removal(false)),
        (&predict("reverted", false), removal(false)),
        (&predict("kept", false), removal(false)),
        (&predict("blocked", false), json!({})),
        (&predict("kept", false), json!({"error": "refused"})),
        (&[], removal(false)),
    ] {
        assert!(!disagreements(findings, &observed).is_empty(), "{findings:?} {observed}");
    }
}
