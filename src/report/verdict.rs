//! The last line of an audit: the verdict, what it covers, and the one thing to do next.

use std::fmt;

use super::{Presentation, Report};
use crate::catalog::{Rule, Topic};
use crate::finding::{Applicability, Finding, Severity, counted};

pub struct NextStep {
    /// In the imperative.
    pub advice: String,
    pub command: Option<String>,
}

impl fmt::Display for NextStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command: String = self.command.iter().map(|command| format!(" with `{command}`")).collect();
        write!(out, "Next: {}{command}.", self.advice)
    }
}

/// The warnings about something that changes or may fail, today or on the way to the target.
fn doubts<'r>(report: &'r Report<'_>) -> impl Iterator<Item = &'r Finding> {
    report.findings.iter().filter(|finding| {
        let is_deprecation: bool = matches!(finding.rule, Rule::ApiDeprecated | Rule::FieldDeprecated);
        let is_about_objects: bool = matches!(
            finding.rule.topic(),
            Topic::Version
                | Topic::Field
                | Topic::Reference
                | Topic::Behaviour
                | Topic::Build
                | Topic::Health
                | Topic::NextApply
        );
        let is_crossed = |release| release <= &report.target.release.version;
        finding.severity == Severity::Warning
            && finding.breaks_in.as_ref().map_or(is_about_objects && !is_deprecation, is_crossed)
    })
}

fn answer(report: &Report<'_>) -> String {
    let target = &report.target.release.version;
    let is_about_target: bool = report.target.named || report.inventory.oldest().is_none();
    let has_error = |findings: &[Finding]| findings.iter().any(|finding| finding.severity == Severity::Error);
    let mut errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    match (has_error(&report.findings), is_about_target) {
        (true, true) => format!("Not ready for Flux {target}"),
        (true, false) if errors.all(|it| it.breaks_in_kubernetes.is_some()) => {
            "Not ready for the target Kubernetes".to_owned()
        }
        (true, false) => "Broken on the installed Flux".to_owned(),
        _ if !report.gaps.is_empty() => "Not fully checked".to_owned(),
        _ if has_error(&report.baselined) => "No new errors".to_owned(),
        _ if has_error(&report.ignored) => "No errors but ignored ones".to_owned(),
        (false, true) if doubts(report).next().is_some() => format!("Needs review before Flux {target}"),
        (false, true) => format!("Ready for Flux {target}"),
        (false, false) if doubts(report).any(|it| matches!(it.rule.topic(), Topic::Health | Topic::NextApply)) => {
            "Needs review on the installed Flux".to_owned()
        }
        (false, false) => "Works on the installed Flux".to_owned(),
    }
}

fn coverage(report: &Report<'_>) -> String {
    let mut parts: Vec<String> = vec![counted(report.files(), "file"), counted(report.objects(), "Flux object")];
    for (kind, done) in [("Kustomization", "built"), ("HelmRelease", "rendered")] {
        let builds = report.inventory.applied.counts_of(kind);
        let all: usize = builds.built + builds.failed + builds.skipped;
        parts.extend((all > 0).then(|| format!("{} of {} {done}", builds.built, counted(all, kind))));
    }
    parts.push(match report.inventory.clusters.len() {
        0 => "no cluster read".to_owned(),
        count => format!("{} read", counted(count, "cluster")),
    });
    parts.join(", ")
}

/// One sentence: can the user go ahead?
pub fn verdict(report: &Report<'_>) -> String {
    let counts = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "info")];
    let mut counts: Vec<String> = counts.map(|(severity, noun)| counted(report.count(severity), noun)).into();
    counts.extend((!report.gaps.is_empty()).then(|| format!("{} unchecked", report.gaps.len())));
    format!("{}: {} ({}).", answer(report), counts.join(", "), coverage(report))
}

fn is_mended_by_fix(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.applicability == Applicability::Safe && !fix.edits.is_empty())
}

/// Whether only a plan's stops or its storage migration get past it.
fn is_left_to_plan(finding: &Finding) -> bool {
    finding.rule.is_handled_by_plan() || finding.fix.as_ref().is_some_and(|fix| fix.waits_for.is_some())
}

/// It aims at the gravest findings, so `fix` is named only if it mends some of those.
pub fn next_step(report: &Report<'_>, presentation: &Presentation) -> Option<NextStep> {
    let Presentation { arguments, cluster_arguments, .. } = presentation;
    let step = |advice: String, command: Option<String>| Some(NextStep { advice, command });
    let Some(current) = report.inventory.oldest() else {
        let advice = "name the Flux that you run, by adding `--current VERSION`".to_owned();
        return step(advice, None).filter(|_| !report.findings.is_empty());
    };
    let target = &report.target.release.version;
    let plan = || {
        step(format!("plan the way to Flux {target}"), Some(format!("fluxaudit plan{arguments}{cluster_arguments}")))
    };
    let errors: Vec<&Finding> = report.findings.iter().filter(|it| it.severity == Severity::Error).collect();
    let of_count = |part: usize, noun: &str| match part == errors.len() {
        true if part == 1 => format!("the {noun}"),
        true => format!("the {}", counted(part, noun)),
        false => format!("{part} of the {}", counted(errors.len(), noun)),
    };
    let fix = |advice: String| {
        let from_cluster: bool = !cluster_arguments.is_empty() && !arguments.contains(" --current ");
        let current: String = if from_cluster { format!(" --current {current}") } else { String::new() };
        step(advice, Some(format!("fluxaudit fix{arguments}{current}")))
    };
    let mended: usize = errors.iter().filter(|finding| is_mended_by_fix(finding)).count();
    let by_hand: usize = errors.iter().filter(|finding| current >= target || !is_left_to_plan(finding)).count();
    let safe: usize = report.findings.iter().filter(|finding| is_mended_by_fix(finding)).count();
    match errors.len() {
        1.. if mended > 0 => fix(format!("mend {}", of_count(mended, "error"))),
        1.. if by_hand == errors.len() => step(format!("mend {} as the help says", of_count(by_hand, "error")), None),
        1.. => plan(),
        _ if !report.gaps.is_empty() => step("close the gaps that are listed as not checked".to_owned(), None),
        _ if safe > 0 => fix(format!("make {}", counted(safe, "safe change"))),
        _ if current < target => plan(),
        _ => None,
    }
}
