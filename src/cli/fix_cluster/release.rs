//! `fluxaudit fix --cluster --release-manager`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Args, backup, say};
use crate::cli::Exit;
use crate::cluster::migrate::{Holding, Release, Target};
use crate::cluster::read_contexts;
use crate::drift::written_fields;
use crate::finding::{counted, listed};
use crate::inventory::{Cluster, Packed};
use crate::shell::flag;

const FIELDS_NAMED: usize = 8;

pub fn run(args: &Args, target: &Target<'_>, release: &Release<'_>) -> Result<Exit> {
    let manager: &str = release.manager;
    ensure!(
        !matches!(manager, "kustomize-controller" | "helm-controller"),
        "--release-manager: {manager} is Flux itself"
    );
    let clusters: Vec<Cluster> = read_contexts(target.kubeconfig, &[target.context.to_owned()], &target.options)?;
    let cluster: &Cluster = clusters.first().context("the cluster was not read")?;
    let holdings: Vec<Holding> = release.holdings(cluster);
    let mode: &str = if args.apply { "Release" } else { "Preview of the release" };
    let mut lines: Vec<String> = vec![format!("{mode} of the fields of {manager} in context {}", target.context)];
    lines.extend(holdings.iter().flat_map(|holding| preview(holding, release)));
    lines.extend(
        cluster.gaps.iter().flat_map(|gap| [String::new(), gap.what.clone(), format!("  not checked: {}", gap.why)]),
    );
    lines.push(String::new());
    say(&lines)?;

    let unless_incomplete = Exit::by_gaps(&cluster.gaps, false);
    let writable: Vec<&Holding> = holdings.iter().filter(|holding| holding.is_writable()).collect();
    let held: usize = holdings.iter().filter(|holding| holding.preview.is_err()).count();
    let exit = |failures: usize| if args.apply && failures + held > 0 { Exit::Findings } else { unless_incomplete };
    if writable.is_empty() {
        return say(&["Nothing to release.".to_owned()]).map(|()| exit(0));
    }
    if !args.apply {
        let own: String = flag("--release-manager", manager);
        return say(&args.invitation(target, &own, release.hands_over)).map(|()| unless_incomplete);
    }
    let objects: Vec<Packed> = target.read_whole(&writable).context("nothing was changed")?;
    let saved = backup::save(objects.iter(), target.context, args.backup.as_deref()).context("nothing was changed")?;
    say(&Vec::from_iter(saved.map(|path| format!("Saved the objects to {}", path.display()))))?;
    let failures = target.release(release, &writable, &objects)?;
    let mut lines: Vec<String> = failures.iter().map(|(key, why)| format!("Not released: {key}: {why}")).collect();
    lines.push(format!("Released the fields of {manager} in {}.", counted(writable.len() - failures.len(), "object")));
    say(&lines).map(|()| exit(failures.len()))
}

fn preview(holding: &Holding<'_>, release: &Release<'_>) -> Vec<String> {
    let mut lines: Vec<String> = vec![String::new(), holding.key.to_string()];
    let rewrite = match &holding.preview {
        Ok(rewrite) => rewrite,
        Err(why) => return [lines, vec![format!("  hold back: {why}")]].concat(),
    };
    let names = |fields: &Value| -> Vec<String> {
        let written = written_fields(&json!({"metadata": {"managedFields": [{"fieldsV1": fields}]}}));
        written.iter().flat_map(|(_, paths)| paths).map(ToString::to_string).collect()
    };
    if !rewrite.shared.is_null() {
        lines.push(format!(
            "  leave to Flux, which owns them too and deletes any that leave Git, or have left it: {}",
            listed(&names(&rewrite.shared), FIELDS_NAMED)
        ));
    }
    match (names(&rewrite.own), rewrite.hands_over) {
        _ if rewrite.own.is_null() => {}
        // Every one is named, since each may be lost.
        (own, true) => {
            lines.push(
                "  hand to Flux, whose next apply deletes those that Git lacks, which can restart pods:".to_owned(),
            );
            lines.extend(own.iter().map(|field| format!("    {field}")));
        }
        (own, false) => {
            let why: &str = if release.hands_over {
                "a client-side Helm release ignores ownership"
            } else {
                "--unsafe hands them to Flux"
            };
            lines.push(format!("  keep, as Flux does not own them ({why}): {}", listed(&own, FIELDS_NAMED)));
        }
    }
    lines
}
