//! JUnit XML: a suite for each rule, and a case for each finding.

use std::collections::{BTreeMap, HashMap};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::escape::without_log_commands;
use super::verdict::verdict;
use super::{Presentation, Report, details, overview, printable, whereabouts};
use crate::finding::Finding;

/// A finding fails its case if it fails the run. Lesser ones show as skipped.
fn case(finding: &Finding, name: String, presentation: &Presentation) -> TestCase {
    let fails = presentation.fail_on.is_some_and(|threshold| finding.severity >= threshold);
    let mut status =
        if fails { TestCaseStatus::non_success(NonSuccessKind::Failure) } else { TestCaseStatus::skipped() };
    status.set_type(finding.severity.name()).set_message(printable(&finding.message)).set_description(details(finding));
    let mut case = TestCase::new(name, status);
    case.set_classname(finding.rule.id());
    case
}

pub fn render(report: &Report<'_>, presentation: &Presentation) -> String {
    let mut suites: BTreeMap<&str, Vec<TestCase>> = BTreeMap::new();
    // Readers keep only one of the cases that share a name.
    let mut seen: HashMap<(&str, String), usize> = HashMap::new();
    let mut distinct = |suite: &'static str, name: String| {
        let count: usize = *seen.entry((suite, name.clone())).and_modify(|count| *count += 1).or_insert(1);
        printable(&if count == 1 { name } else { format!("{name} ({count})") })
    };
    for finding in &report.findings {
        let object = finding.object.as_ref().map(ToString::to_string).unwrap_or_default();
        let name = format!("{} {object}", whereabouts(finding));
        let name = distinct(
            finding.rule.id(),
            Some(name.trim()).filter(|it| !it.is_empty()).unwrap_or(finding.rule.id()).into(),
        );
        suites.entry(finding.rule.id()).or_default().push(case(finding, name, presentation));
    }
    for gap in &report.gaps {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(printable(&overview::gap_line(gap)));
        let mut case = TestCase::new(distinct("unchecked", gap.what.clone()), status);
        case.set_classname("unchecked");
        suites.entry("unchecked").or_default().push(case);
    }
    if suites.is_empty() {
        // Some readers fail a report that has no case.
        let mut case = TestCase::new("audit", TestCaseStatus::success());
        case.set_classname("fluxaudit").set_system_out(verdict(report));
        suites.insert("fluxaudit", vec![case]);
    }
    let mut document = quick_junit::Report::new("fluxaudit");
    for (index, (name, cases)) in suites.into_iter().enumerate() {
        let mut suite = TestSuite::new(name);
        suite.add_test_cases(cases);
        if index == 0 {
            let notes = report.notes.iter().map(|note| ("note", printable(note)));
            let facts = notes.chain([("catalog", report.catalog_name())]);
            suite.add_properties(facts.map(|(name, value)| quick_junit::Property::new(name, value)));
        }
        document.add_test_suite(suite);
    }
    without_log_commands(&document.to_string().expect("writing to a string cannot fail"))
}
