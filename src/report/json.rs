//! The JSON report.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use rayon::prelude::*;
use semver::Version;
use serde::Serialize;

use super::Report;
use super::escape::json;
use crate::finding::{Finding, Severity};
use crate::inventory::{BuildCounts, Gap, Method};

/// No string can hold this, since its line end would be escaped.
const FINDINGS_KEY: &str = "\n  \"findings\": [";
const FINDINGS_AT_ONCE: usize = 64;
const FINDINGS_IN_MEMORY: usize = 16 * FINDINGS_AT_ONCE;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'r> {
    schema_version: u32,
    tool: &'static str,
    catalog: CatalogFacts<'r>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<&'r Version>,
    target: &'r Version,
    complete: bool,
    /// The kustomize that was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    built_with: Option<&'r str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clusters: Vec<ClusterFacts<'r>>,
    /// Empty: [`write_findings`] fills it in.
    findings: &'r [Finding],
    unchecked: &'r [Gap],
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    notes: &'r [String],
    summary: Summary,
}

#[derive(Serialize)]
struct CatalogFacts<'r> {
    updated: bool,
    newest: &'r Version,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    learnt: Vec<&'r Version>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterFacts<'r> {
    name: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    flux: Option<&'r Version>,
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    kubernetes: Option<String>,
    live: bool,
    blockers: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_hop: Option<Version>,
    evidence: &'r [String],
}

#[derive(Serialize)]
struct Summary {
    files: usize,
    objects: usize,
    errors: usize,
    warnings: usize,
    infos: usize,
    builds: BuildCounts,
    charts: BuildCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    ignored: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baselined: Option<NonZeroUsize>,
}

pub fn write(out: &mut dyn Write, report: &Report<'_>) -> io::Result<()> {
    let detected = report.inventory.installs.iter().zip(report.blockers()).zip(report.next_hops());
    let detected = detected.filter(|((install, _), _)| !install.name.is_empty());
    let clusters = detected.map(|((install, blockers), next_hop)| ClusterFacts {
        name: &install.name,
        flux: install.version.as_ref(),
        method: install.method,
        kubernetes: install.kubernetes.as_ref().map(ToString::to_string),
        live: install.live.is_some(),
        blockers,
        next_hop,
        evidence: &install.evidence,
    });
    let document = Document {
        schema_version: 1,
        tool: concat!("fluxaudit ", env!("CARGO_PKG_VERSION")),
        catalog: CatalogFacts {
            updated: report.catalog.updated,
            newest: &report.catalog.newest().version,
            learnt: report.learnt_releases(),
        },
        current: report.inventory.oldest(),
        target: &report.target.release.version,
        complete: report.gaps.is_empty(),
        built_with: report.inventory.applied.program.as_deref(),
        clusters: clusters.collect(),
        findings: &[],
        unchecked: &report.gaps,
        notes: &report.notes,
        summary: Summary {
            files: report.files(),
            objects: report.objects(),
            errors: report.count(Severity::Error),
            warnings: report.count(Severity::Warning),
            infos: report.count(Severity::Info),
            builds: report.inventory.applied.counts(),
            charts: report.inventory.applied.counts_of("HelmRelease"),
            ignored: NonZeroUsize::new(report.ignored.len()),
            baselined: NonZeroUsize::new(report.baselined.len()),
        },
    };
    let frame: String = json(&document);
    let (head, tail) = frame.split_at(frame.find(FINDINGS_KEY).expect("the key is always there") + FINDINGS_KEY.len());
    out.write_all(head.as_bytes())?;
    write_findings(out, &report.findings)?;
    out.write_all(tail.as_bytes())
}

/// What stands between the brackets of the list. It is nearly all of a large report, so it is made on all cores.
fn write_findings(out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    let mut separator: &str = "";
    for batch in findings.chunks(FINDINGS_IN_MEMORY) {
        // A list within a list has the indentation of the report's.
        let parts: Vec<String> = batch.par_chunks(FINDINGS_AT_ONCE).map(|part| json(&[part])).collect();
        for part in &parts {
            let items: &str = &part["[\n  [".len()..part.len() - "\n  ]\n]\n".len()];
            write!(out, "{}{items}", std::mem::replace(&mut separator, ","))?;
        }
    }
    out.write_all(if findings.is_empty() { b"" } else { b"\n  " })
}
