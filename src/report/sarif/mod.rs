//! SARIF 2.1.0, within the limits of GitHub's code scanning.

mod fixes;

use std::collections::BTreeMap;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_sarif::sarif::{
    self, ArtifactLocation, Invocation, LogicalLocation, Message, MultiformatMessageString, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingDescriptor, ResultLevel, Run, ToolComponent,
};

use super::escape::{self, printable_lines, shortened};
use super::{Report, details, overview, printable};
use crate::baseline::fingerprints;
use crate::catalog::Rule;
use crate::finding::{Finding, Severity, counted};
use crate::inventory::SourceFile;
use crate::yaml::Span;
use fixes::Fixes;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub rejects a run with more.
const MOST_RESULTS: usize = 25_000;
const LONGEST_MESSAGE: usize = 4_000;
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// GitHub reads only the first. The second is the name that other consumers already know.
const FINGERPRINT_KEYS: [&str; 2] = ["primaryLocationLineHash", "fluxaudit/v1"];

fn level(severity: Severity) -> ResultLevel {
    match severity {
        Severity::Info => ResultLevel::Note,
        Severity::Warning => ResultLevel::Warning,
        Severity::Error => ResultLevel::Error,
    }
}

/// In a message, square brackets make links and braces make placeholders.
fn message(text: &str) -> Message {
    let text = printable_lines(&shortened(text, LONGEST_MESSAGE));
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    Message::builder().text(text).build()
}

fn artifact(path: &str) -> ArtifactLocation {
    ArtifactLocation::builder().uri(utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()).build()
}

fn region(file: &SourceFile, span: Span) -> Region {
    let (start, end) = (file.locate(span), file.locate(Span { start: span.end, end: span.end }));
    Region::builder()
        .start_line(start.line)
        .start_column(start.column)
        .end_line(end.line)
        .end_column(end.column)
        .build()
}

fn describe(rule: &Rule) -> ReportingDescriptor {
    let summary = || MultiformatMessageString::builder().text(rule.summary()).build();
    ReportingDescriptor::builder()
        .id(rule.id())
        .short_description(summary())
        .full_description(summary())
        .help(MultiformatMessageString::builder().text(rule.body()).markdown(rule.body()).build())
        .properties(PropertyBag::builder().tags(vec!["flux".to_owned()]).build())
        .build()
}

/// GitHub rejects a result without a file, so a live object gets a path that stands for its cluster.
fn location(finding: &Finding, report: &Report<'_>) -> sarif::Location {
    let region: Region = match &finding.location {
        Some(location) => region(report.inventory.repository.file(location.id), location.span),
        None => Region::builder().start_line(1).build(),
    };
    let physical = PhysicalLocation::builder().artifact_location(artifact(&report.anchor(finding).0)).region(region);
    let logical = finding.object.as_ref().map(|object| {
        vec![LogicalLocation::builder().fully_qualified_name(printable(&object.to_string())).kind("resource").build()]
    });
    sarif::Location {
        logical_locations: logical,
        ..sarif::Location::builder().physical_location(physical.build()).build()
    }
}

/// The library's types hold every result at once, at several kilobytes each, so these two wrap them to stream instead.
#[derive(Serialize)]
struct Log<'r> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    runs: [StreamedRun<'r>; 1],
    version: &'static str,
}

#[derive(Serialize)]
struct StreamedRun<'r> {
    #[serde(flatten)]
    run: Run,
    #[serde(serialize_with = "write_results")]
    results: &'r Report<'r>,
}

fn write_results<S: Serializer>(report: &&Report<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    let fingerprints: Vec<String> = fingerprints(&report.findings, report.inventory.repository);
    let fixes = Fixes::new(report);
    let result = |(index, finding): (usize, _)| sarif::Result {
        fixes: fixes.of(finding).map(|fix| vec![fix]),
        ..sarif::Result::builder()
            .rule_id(finding.rule.id())
            .level(level(finding.severity))
            .message(message(&details(finding)))
            .locations(vec![location(finding, report)])
            .partial_fingerprints(FINGERPRINT_KEYS.map(|key| (key.to_owned(), fingerprints[index].clone())))
            .build()
    };
    serializer.collect_seq(report.gravest_first().into_iter().take(MOST_RESULTS).map(result))
}

fn invocation(report: &Report<'_>) -> Invocation {
    let notification =
        |level: &str, text: &str| Notification::builder().level(level).message(message(&printable(text))).build();
    let left_out = report.findings.len().checked_sub(MOST_RESULTS).filter(|count| *count > 0).map(|count| {
        let text: String = format!("{} left out, past GitHub's limit of {MOST_RESULTS}", counted(count, "finding"));
        notification("warning", &text)
    });
    let gaps = report.gaps.iter().map(|gap| notification("error", &overview::gap_line(gap)));
    let notes = report.notes.iter().map(|note| notification("note", note));
    Invocation::builder()
        .execution_successful(report.gaps.is_empty())
        .tool_execution_notifications(gaps.chain(left_out).chain(notes).collect::<Vec<Notification>>())
        .build()
}

pub fn write(out: &mut dyn Write, report: &Report<'_>) -> io::Result<()> {
    let driver: ToolComponent = ToolComponent::builder()
        .name("fluxaudit")
        .semantic_version(env!("CARGO_PKG_VERSION"))
        .rules(Rule::ALL.iter().map(describe).collect::<Vec<ReportingDescriptor>>())
        .build();
    let properties = BTreeMap::from([
        ("catalog".to_owned(), json!(report.catalog_name())),
        ("target".to_owned(), json!(report.target.release.version)),
    ]);
    let run: Run = Run::builder()
        .tool(driver)
        .column_kind("unicodeCodePoints")
        .invocations(vec![invocation(report)])
        .properties(PropertyBag::builder().additional_properties(properties).build())
        .build();
    escape::write_json(out, &Log { schema: SCHEMA, runs: [StreamedRun { run, results: report }], version: "2.1.0" })
}
