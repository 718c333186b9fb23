//! A plan as a runbook, in markdown or as plain text.

use crate::finding::{counted, listed};
use crate::plan::{Hop, Plan, Step};
use crate::report::markup::{code, fenced, text};
use crate::report::printable;

/// Places named for one item. The JSON form has them all.
const PLACES: usize = 10;

fn headline(plan: &Plan) -> String {
    match (plan.hops.len(), plan.steps.len()) {
        (0, 0) => format!("Flux {} is installed, and nothing is left to do.", plan.target),
        (0, _) => format!("Flux {} is installed. These steps are left.", plan.target),
        (hops, _) => format!(
            "{}. Work from top to bottom; running `fluxaudit plan` again gives only what is left.",
            counted(hops, "hop")
        ),
    }
}

fn remarks(plan: &Plan) -> Vec<String> {
    let gaps =
        plan.unchecked.iter().map(|gap| format!("Not checked, so steps may be missing: {}: {}", gap.what, gap.why));
    gaps.chain(plan.notes.iter().cloned()).collect()
}

fn summary_rows(plan: &Plan) -> Vec<Vec<String>> {
    let has_clusters = plan.hops.iter().any(|hop| hop.clusters != plan.hops[0].clusters);
    let heading = ["Hop", "From", "To", "Kubernetes", "Reversible", "Why stop here"]
        .into_iter()
        .chain(has_clusters.then_some("Clusters"));
    let rows = plan.hops.iter().enumerate().map(|(index, hop)| {
        let kubernetes = format!("{}+", hop.kubernetes_min.trim_end_matches(".0"));
        let cells = [
            (index + 1).to_string(),
            hop.from.to_string(),
            hop.to.to_string(),
            kubernetes,
            if hop.reversible { "yes" } else { "no" }.to_owned(),
            hop.why.clone(),
        ];
        cells.into_iter().chain(has_clusters.then(|| listed(&hop.clusters, 3))).collect()
    });
    std::iter::once(heading.map(str::to_owned).collect()).chain(rows).collect()
}

fn introduction(hop: &Hop) -> Vec<String> {
    let clusters =
        (hop.clusters.len() > 1).then(|| format!("Do each cluster's steps on {}.", listed(&hop.clusters, 20)));
    clusters.into_iter().chain(hop.caution.clone()).collect()
}

fn indented(text: &str, columns: usize) -> String {
    text.lines()
        .map(|line| if line.is_empty() { "\n".to_owned() } else { format!("{:columns$}{line}\n", "") })
        .collect()
}

pub fn markdown(plan: &Plan) -> String {
    let mut parts: Vec<String> =
        vec![format!("# Upgrading Flux from {} to {}\n", plan.current, plan.target), text(&headline(plan)) + "\n"];
    if !plan.hops.is_empty() {
        parts.push(super::table(summary_rows(plan).iter().map(|row| row.iter().map(|cell| text(cell)).collect())));
        let node =
            |version: &semver::Version| format!("v{}[\"{version}\"]", version.to_string().replace(['.', '-'], "_"));
        let edges: String = plan
            .hops
            .iter()
            .enumerate()
            .map(|(index, hop)| format!("  {} -->|hop {}| {}\n", node(&hop.from), index + 1, node(&hop.to)))
            .collect();
        parts.push(fenced("mermaid", &format!("flowchart LR\n{edges}")));
    }
    parts.extend(remarks(plan).iter().map(|remark| format!("> {}\n", text(remark))));
    for (index, hop) in plan.hops.iter().enumerate() {
        parts.push(format!("## Hop {}: {} to {}\n", index + 1, hop.from, hop.to));
        parts.extend(introduction(hop).iter().map(|line| text(line) + "\n"));
        parts.extend(hop.steps.iter().map(markdown_step));
    }
    parts.extend(plan.steps.iter().map(markdown_step));
    parts.join("\n")
}

fn markdown_step(step: &Step) -> String {
    let mut parts: Vec<String> = Vec::new();
    parts.extend((!step.details.is_empty()).then(|| text(&step.details) + "\n"));
    parts.extend((!step.commands.is_empty()).then(|| fenced("sh", &step.commands.join("\n"))));
    let items = step.items.iter().map(|item| {
        let places: Vec<String> = item.places.iter().map(|place| code(place)).collect();
        format!(
            "- [ ] {}{}\n",
            text(&item.text),
            if places.is_empty() { String::new() } else { format!(" At {}.", listed(&places, PLACES)) }
        )
    });
    parts.extend((!step.items.is_empty()).then(|| items.collect()));
    let expect = if step.expect.is_empty() { "succeeds".to_owned() } else { format!("shows {}", text(&step.expect)) };
    parts.push(format!("Done when {} {expect}.\n", code(&step.verify)));
    parts.extend((!step.rollback.is_empty()).then(|| format!("Rollback: {}\n", text(&step.rollback))));
    format!("- [ ] **{}**\n\n{}", text(&step.title), indented(&parts.join("\n"), 2))
}

pub fn plain(plan: &Plan) -> String {
    let mut lines: Vec<String> =
        vec![format!("Upgrading Flux from {} to {}", plan.current, plan.target), headline(plan), String::new()];
    let route = plan.hops.iter().map(|hop| format!("  {} -> {}: {}", hop.from, hop.to, hop.why));
    lines.extend(route.chain((!plan.hops.is_empty()).then(String::new)));
    lines.extend(remarks(plan).into_iter().flat_map(|remark| [remark, String::new()]));
    for (index, hop) in plan.hops.iter().enumerate() {
        lines.push(format!("Hop {}: {} to {}", index + 1, hop.from, hop.to));
        lines.extend(introduction(hop).into_iter().chain([String::new()]));
        lines.extend(hop.steps.iter().flat_map(plain_step));
    }
    lines.extend(plan.steps.iter().flat_map(plain_step));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn plain_step(step: &Step) -> Vec<String> {
    let mut lines: Vec<String> = vec![step.details.clone()];
    lines.extend(step.commands.iter().map(|command| format!("$ {command}")));
    for item in &step.items {
        lines.push(format!("- {}", item.text));
        lines.extend((!item.places.is_empty()).then(|| format!("  at {}", listed(&item.places, PLACES))));
    }
    lines.push(format!(
        "Done when `{}` {}.",
        step.verify,
        if step.expect.is_empty() { "succeeds".to_owned() } else { format!("shows {}", step.expect) }
    ));
    lines.extend((!step.rollback.is_empty()).then(|| format!("Rollback: {}", step.rollback)));
    let body = lines.into_iter().filter(|line| !line.is_empty()).map(|line| format!("    {line}"));
    std::iter::once(format!("[ ] {}", step.title)).chain(body).chain([String::new()]).collect()
}
