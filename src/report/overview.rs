//! What the formats for people open and close with: the clusters, the gaps, and the verdict.

use tabled::builder::Builder;
use tabled::settings::{Padding, Style};

use super::verdict::{next_step, verdict};
use super::{Presentation, Report, printable};
use crate::finding::listed;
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

pub fn gap_line(gap: &Gap) -> String {
    let cluster = gap.cluster.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    format!("not checked{cluster}: {}: {}", gap.what, gap.why)
}

pub fn closing(report: &Report<'_>, presentation: &Presentation) -> String {
    let mut lines: Vec<String> = report.gaps.iter().map(gap_line).collect();
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    lines.extend((!lines.is_empty()).then(String::new));
    let next: Option<String> = next_step(report, presentation).map(|next| format!(" {next}"));
    lines.push(verdict(report) + &next.unwrap_or_default());
    lines.iter().map(|line| printable(line) + "\n").collect()
}
