//! A plan as plain text.

use super::{Shown, VARIABLES, done_when, hop_title, introduction, last_line, order_remark, places, preliminaries};
use super::{sections, sign_off, title, variables};
use crate::plan::{Hop, Item, Plan};
use crate::report::escape::without_log_commands;
use crate::report::{columns, printable};
use crate::shell::Command;

const BLANK: String = String::new();

pub fn plain(plan: &Plan) -> String {
    let mut lines: Vec<String> = vec![title(plan), BLANK];
    lines.extend(columns(sign_off::table(plan)).lines().map(str::to_owned));
    lines.extend(order_remark(plan).map(str::to_owned).into_iter().chain([BLANK]));
    for (heading, points) in sign_off::points(plan) {
        let headings = std::iter::once(format!("{heading}:")).chain(std::iter::repeat(BLANK));
        lines.extend(headings.zip(points).map(|(heading, point)| format!("{heading:20}{point}")));
    }
    lines.extend([BLANK, "Before you start".to_owned()]);
    lines.extend(preliminaries(plan).iter().map(|line| format!("- {line}")));
    let variables: Vec<(&str, &str)> = variables(plan);
    lines.extend((!variables.is_empty()).then(|| format!("- {VARIABLES}")));
    lines.extend(variables.iter().map(|(variable, cluster)| format!("    {variable}, for {cluster}")));
    lines.push(BLANK);
    for (hop, number) in plan.hops.iter().zip(1..) {
        lines.push(hop_title(number, hop));
        lines.extend(introduction(hop).into_iter().chain(hop.shared.iter().flat_map(item)).chain([BLANK]));
        lines.extend(steps(plan, Some(hop)));
    }
    lines.extend(steps(plan, None).into_iter().chain([last_line(plan)]));
    without_log_commands(&lines.iter().map(|line| printable(line) + "\n").collect::<String>())
}

fn steps(plan: &Plan, hop: Option<&Hop>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for section in sections(plan, hop) {
        if let Some(heading) = section.heading {
            lines.extend([heading].into_iter().chain(section.clusters).chain([BLANK]));
        }
        lines.extend(section.steps.iter().flat_map(step));
    }
    lines
}

fn item(item: &Item) -> Vec<String> {
    let at: Option<String> = places(item, str::to_owned).map(|places| format!("  at {places}"));
    std::iter::once(format!("- {}", item.text)).chain(at).collect()
}

/// Without a prompt, which pasted before a subshell would leave its lines to the user's own shell.
fn command(lead: String, command: &Command) -> Vec<String> {
    std::iter::once(lead).chain(command.to_string().lines().map(|line| format!("    {line}"))).collect()
}

fn step(Shown { step, details, rollback }: &Shown<'_>) -> Vec<String> {
    let mut lines: Vec<String> = vec![details.clone()];
    lines.extend(step.items.iter().flat_map(item));
    let leads = std::iter::once("Run:").chain(std::iter::repeat("Then:"));
    lines.extend(leads.zip(&step.commands).flat_map(|(lead, it)| command(lead.to_owned(), it)));
    lines.extend(command(done_when(step), &step.verify));
    lines.extend((!rollback.is_empty()).then(|| format!("Rollback: {rollback}")));
    let body = lines.into_iter().filter(|line| !line.is_empty()).map(|line| format!("    {line}"));
    std::iter::once(format!("[ ] {}", step.title)).chain(body).chain([BLANK]).collect()
}
