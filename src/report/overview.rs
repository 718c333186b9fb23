//! What the formats for people open and close with: the clusters, the gaps, and the verdict.

use tabled::builder::Builder;
use tabled::settings::{Padding, Style};

use super::{Presentation, Report, printable};
use crate::finding::{Applicability, Finding, Severity, counted, listed};
use crate::inventory::Gap;

/// Rows of text in aligned columns, the first row being the heading.
pub fn columns(rows: Vec<Vec<String>>) -> String {
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<String>>());
    let table = Builder::from_iter(rows).build().with(Style::empty()).with(Padding::new(0, 2, 0, 0)).to_string();
    table.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The heading, then a row for each cluster. Clusters known only from Git share a row where they agree.
pub fn cluster_rows(report: &Report<'_>) -> Vec<Vec<String>> {
    let installs = &report.inventory.installs;
    let is_fleet = installs.len() > 1;
    let (blockers, next_hops) = if is_fleet { (report.blockers(), report.next_hops()) } else { Default::default() };
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let mut rows: Vec<(Vec<&str>, Vec<String>)> = Vec::new();
    for (index, install) in installs.iter().enumerate() {
        let mut facts: Vec<String> = vec![
            install.version.as_ref().map_or_else(|| "unknown".to_owned(), ToString::to_string),
            install.method.name().to_owned(),
            or_dash(install.kubernetes.as_ref().map(ToString::to_string)),
            or_dash(report.inventory.stated.cli.as_ref().map(|(version, _)| version.to_string())),
        ];
        if is_fleet {
            let has_gap = report.gaps.iter().any(|gap| gap.cluster.as_ref() == Some(&install.name));
            facts.push(format!("{}{}", blockers[index], if has_gap { " (not fully checked)" } else { "" }));
            facts.push(or_dash(next_hops[index].as_ref().map(ToString::to_string)));
        }
        match rows.iter_mut().find(|(_, known)| *known == facts && install.live.is_none()) {
            Some((names, _)) => names.push(&install.name),
            None => rows.push((vec![if install.name.is_empty() { "-" } else { &install.name }], facts)),
        }
    }
    let heading = ["Cluster", "Flux", "Installed by", "Kubernetes", "CLI"]
        .into_iter()
        .chain(["Blockers", "Next hop"].into_iter().filter(|_| is_fleet));
    let rows = rows.into_iter().map(|(names, facts)| std::iter::once(listed(&names, 2)).chain(facts).collect());
    std::iter::once(heading.map(str::to_owned).collect()).chain(rows).collect()
}

pub fn opening(report: &Report<'_>, presentation: &Presentation) -> String {
    let mut text = columns(cluster_rows(report));
    for install in
        report.inventory.installs.iter().filter(|install| presentation.verbose && !install.evidence.is_empty())
    {
        text += &format!(
            "{}\n",
            printable(format!("{}: {}", install.name, install.evidence.join("; ")).trim_start_matches(": "))
        );
    }
    text.extend(presentation.verbose.then(|| format!("Catalog: {}\n", report.catalog_name())));
    text + "\n"
}

/// One sentence: can the user go ahead?
pub fn verdict(report: &Report<'_>) -> String {
    let target = &report.target.release.version;
    let question = if report.target.named || report.inventory.oldest().is_none() {
        format!("ready for Flux {target}")
    } else {
        String::new()
    };
    let has_error = |findings: &[Finding]| findings.iter().any(|finding| finding.severity == Severity::Error);
    let answer = match (report.count(Severity::Error) > 0, report.gaps.is_empty(), question.is_empty()) {
        (true, _, false) => format!("Not {question}"),
        (true, _, true) => "Broken on the installed Flux".to_owned(),
        (false, false, _) => "Not fully checked".to_owned(),
        _ if has_error(&report.baselined) => "No new errors".to_owned(),
        _ if has_error(&report.ignored) => "No errors but ignored ones".to_owned(),
        (false, true, false) => format!("Ready for Flux {target}"),
        (false, true, true) => "Works on the installed Flux".to_owned(),
    };
    let counts = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "info")];
    let mut counts: Vec<String> =
        counts.iter().map(|(severity, noun)| counted(report.count(*severity), noun)).collect();
    counts.extend((!report.gaps.is_empty()).then(|| format!("{} unchecked", report.gaps.len())));
    format!(
        "{answer}: {} ({}, {}).",
        counts.join(", "),
        counted(report.files(), "file"),
        counted(report.objects(), "Flux object")
    )
}

/// The command to run next, and what it does.
pub fn next_step(report: &Report<'_>, presentation: &Presentation) -> Option<(String, String)> {
    let Presentation { arguments, cluster_arguments, .. } = presentation;
    let is_safe = |finding: &&Finding| {
        finding.fix.as_ref().is_some_and(|fix| fix.applicability == Applicability::Safe && !fix.edits.is_empty())
    };
    let safe = report.findings.iter().filter(is_safe).count();
    if report.inventory.oldest().is_none() {
        let step = (
            format!("fluxaudit audit{arguments} --current VERSION"),
            "judges against the Flux that you run".to_owned(),
        );
        return (!report.findings.is_empty()).then_some(step);
    }
    if safe > 0 {
        let from_cluster =
            report.inventory.oldest().filter(|_| !cluster_arguments.is_empty() && !arguments.contains("--current"));
        let current = from_cluster.map(|version| format!(" --current {version}")).unwrap_or_default();
        return Some((
            format!("fluxaudit fix{arguments}{current}"),
            format!("makes {}; add --diff to see them first", counted(safe, "safe change")),
        ));
    }
    let is_behind = report.inventory.oldest().is_some_and(|current| *current < report.target.release.version);
    is_behind.then(|| {
        (
            format!("fluxaudit plan{arguments}{cluster_arguments}"),
            format!("writes the steps to Flux {}", report.target.release.version),
        )
    })
}

pub fn gap_line(gap: &Gap) -> String {
    let cluster = gap.cluster.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    format!("not checked{cluster}: {}: {}", gap.what, gap.why)
}

pub fn closing(report: &Report<'_>, presentation: &Presentation) -> String {
    let mut lines: Vec<String> = report.gaps.iter().map(gap_line).collect();
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    lines.extend((!lines.is_empty()).then(String::new));
    lines.push(verdict(report));
    lines.extend(next_step(report, presentation).map(|(command, effect)| format!("Next: `{command}` {effect}.")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}
