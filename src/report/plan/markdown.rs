//! A plan as markdown, with a checkbox for each step.

use super::{Shown, VARIABLES, done_when, hop_title, introduction, last_line, order_remark, places, preliminaries};
use super::{sections, sign_off, title, variables};
use crate::plan::{Hop, Item, Plan};
use crate::report::escape::without_log_commands;
use crate::report::markup::{code, fenced, literal, text};

fn paragraph(sentence: &str) -> String {
    text(sentence) + "\n"
}

pub fn markdown(plan: &Plan) -> String {
    let mut parts: Vec<String> = vec![format!("# {}\n", title(plan))];
    let cells = |row: Vec<String>| row.iter().map(|cell| literal(&cell.replace(" -> ", " → "))).collect();
    parts.push(crate::report::markdown_table::table(sign_off::table(plan).into_iter().map(cells)));
    parts.extend(order_remark(plan).map(paragraph));
    let points = sign_off::points(plan).into_iter().map(|(heading, points)| {
        format!("- **{heading}:** {}\n", points.iter().map(|point| text(point)).collect::<Vec<String>>().join(" "))
    });
    parts.extend([points.collect(), "## Before you start\n".to_owned()]);
    let mut remarks: String = preliminaries(plan).iter().map(|line| format!("- {}\n", text(line))).collect();
    let variables: Vec<(&str, &str)> = variables(plan);
    remarks.extend((!variables.is_empty()).then(|| format!("- {VARIABLES}\n")));
    remarks.extend(variables.iter().map(|(name, cluster)| format!("  - {}, for {}\n", code(name), literal(cluster))));
    parts.push(remarks);
    for (hop, number) in plan.hops.iter().zip(1..) {
        parts.push(format!("## {}\n", hop_title(number, hop)));
        parts.extend(introduction(hop).iter().map(|line| paragraph(line)));
        parts.extend((!hop.shared.is_empty()).then(|| hop.shared.iter().map(|it| item("-", it)).collect()));
        parts.extend(steps(plan, Some(hop)));
    }
    parts.extend(steps(plan, None).into_iter().chain([paragraph(&last_line(plan))]));
    without_log_commands(&parts.join("\n"))
}

fn steps(plan: &Plan, hop: Option<&Hop>) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for section in sections(plan, hop) {
        parts.extend(section.heading.map(|heading| format!("### {}\n", literal(&heading))));
        parts.extend(section.clusters.map(|clusters| literal(&clusters) + "\n"));
        parts.extend(section.steps.iter().map(step));
    }
    parts
}

fn item(bullet: &str, item: &Item) -> String {
    let at: String = places(item, code).map(|places| format!(" At {places}.")).unwrap_or_default();
    format!("{bullet} {}{at}\n", text(&item.text))
}

fn step(Shown { step, details, rollback }: &Shown<'_>) -> String {
    let mut parts: Vec<String> = Vec::from_iter((!details.is_empty()).then(|| paragraph(details)));
    parts.extend((!step.items.is_empty()).then(|| step.items.iter().map(|it| item("- [ ]", it)).collect()));
    // A block for each, so that a preview is not copied together with what it previews.
    parts.extend(step.commands.iter().map(|command| fenced("sh", &command.to_string())));
    parts.extend([paragraph(&done_when(step)), fenced("sh", &step.verify.to_string())]);
    parts.extend((!rollback.is_empty()).then(|| format!("Rollback: {}", paragraph(rollback))));
    let indent = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
    format!("- [ ] **{}**\n\n{}", text(&step.title), parts.join("\n").lines().map(indent).collect::<String>())
}
