//! What `fix` changed and what it left.

use std::collections::BTreeMap;

use crate::finding::{Applicability, Finding, counted};
use crate::inventory::Gap;
use crate::report::printable;

/// Places named for each kind of finding that is left, unless all are asked for.
const PLACES: usize = 3;

pub struct Summary<'s> {
    pub is_preview: bool,
    pub verbose: bool,
    pub files: usize,
    pub fixed: &'s [&'s Finding],
    /// With the reason, where it is not the finding's own.
    pub left: &'s [(&'s Finding, Option<&'s str>)],
    pub gaps: &'s [Gap],
    pub notes: &'s [String],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Left {
    Manual,
    Unsafe,
    NotSelected,
    Waiting,
}

impl Left {
    fn of(finding: &Finding, refusal: Option<&str>) -> Self {
        match &finding.fix {
            Some(fix) if refusal.is_none() && fix.applicability == Applicability::Safe => Left::NotSelected,
            Some(fix) if refusal.is_none() && fix.applicability == Applicability::Unsafe => Left::Unsafe,
            Some(fix) if fix.waits_for.is_some() && fix.held_back.is_none() && refusal.is_none() => Left::Waiting,
            _ => Left::Manual,
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Left::Manual => "Left for you",
            Left::Unsafe => "Left because it may change what is deployed; --unsafe makes it",
            Left::NotSelected => "Left for another run",
            Left::Waiting => "Left for a later hop",
        }
    }
}

fn description(finding: &Finding) -> &str {
    finding.fix.as_ref().map_or("", |fix| &fix.description)
}

impl Summary<'_> {
    pub fn render(&self) -> String {
        let mut lines: Vec<String> = self.notes.iter().map(|note| format!("note: {note}")).collect();
        let verb = if self.is_preview { "Would make" } else { "Made" };
        lines.push(match self.files {
            0 => "Nothing to change.".to_owned(),
            files => format!("{verb} {} in {}:", counted(self.fixed.len(), "change"), counted(files, "file")),
        });
        let mut fixed: BTreeMap<(&str, &str, &str), usize> = BTreeMap::new();
        self.fixed.iter().for_each(|finding| {
            *fixed.entry((finding.rule.id(), &finding.message, description(finding))).or_default() += 1
        });
        for ((rule, message, description), count) in fixed {
            lines.extend([format!("{count:>6}  {rule}: {message}"), format!("        {description}")]);
        }
        lines.extend(self.left_lines());
        lines.extend(self.gaps.iter().map(|gap| format!("not checked: {}: {}", gap.what, gap.why)));
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn left_lines(&self) -> Vec<String> {
        let mut groups: BTreeMap<_, Vec<(&Finding, Option<&str>)>> = BTreeMap::new();
        for (finding, refusal) in self.left {
            let key = (
                Left::of(finding, *refusal),
                std::cmp::Reverse(finding.severity),
                finding.rule,
                &finding.message,
                description(finding),
            );
            groups
                .entry(key)
                .or_default()
                .push((finding, refusal.or_else(|| finding.fix.as_ref()?.held_back.as_deref())));
        }
        let mut lines: Vec<String> = Vec::new();
        let mut section: Option<Left> = None;
        for ((left, severity, rule, message, description), findings) in groups {
            if section.replace(left) != Some(left) {
                lines.extend([String::new(), format!("{}:", left.heading())]);
            }
            lines.push(format!("{:>6}  {}[{rule}]: {message}", findings.len(), severity.0.name()));
            lines.push(format!("        {description}"));
            let shown = if self.verbose { findings.len() } else { findings.len().min(PLACES) };
            for (finding, reason) in &findings[..shown] {
                let position = finding.position();
                lines.push(format!(
                    "        at {position}{}",
                    reason.map(|reason| format!(", held back: {reason}")).unwrap_or_default()
                ));
            }
            lines.extend(
                (shown < findings.len())
                    .then(|| format!("        and {} more; --verbose lists them", findings.len() - shown)),
            );
        }
        lines
    }
}
