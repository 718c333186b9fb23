//! What a plan for a large fleet adds to its audit.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Options;
use crate::measure::{Row, Sample, medians, once};
use crate::support::Workspace;
use crate::support::server::Api;

const CLUSTERS: usize = 100;
const APPLICATIONS: usize = 200;
const ROUNDS: usize = 5;
const BUDGET: Duration = Duration::from_secs(1);

fn export(version: &str) -> String {
    let objects: Vec<Value> = [Api::flux_crds(version), Api::flux_controllers(version, &[])].concat();
    let documents = objects.iter().map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap()));
    format!("# Flux Version: v{version}\n{}", documents.collect::<String>())
}

fn sync(name: &str, path: &str) -> String {
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let sync = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"name": name, "namespace": "flux-system"},
        "spec": {"interval": "10m", "path": path, "prune": true, "sourceRef": source},
    });
    serde_yaml::to_string(&sync).unwrap()
}

/// Bootstrapped clusters on three releases and in four waves, which share their applications.
fn fleet() -> Workspace {
    let (workspace, exports) = (Workspace::new(), ["2.2.3", "2.5.1", "2.6.4"].map(export));
    for number in 0..CLUSTERS {
        let directory = format!("clusters/{}-{number}", ["dev", "staging", "edge", "prod"][number % 4]);
        workspace.write(format!("{directory}/flux-system/gotk-components.yaml"), &exports[number % 3]);
        workspace.write(format!("{directory}/flux-system/gotk-sync.yaml"), sync("flux-system", &directory));
        workspace.write(format!("{directory}/apps.yaml"), sync("apps", "apps"));
    }
    for number in 0..APPLICATIONS {
        workspace.write(format!("apps/{number}.yaml"), crate::files::release(&format!("app-{number}")));
    }
    workspace
}

pub fn run(_options: &Options) -> Vec<Row> {
    let workspace: Workspace = fleet();
    // Both commands would make the same builds, whose spread is larger than all that a plan adds.
    let timed = |command: &str, format: &str| {
        once(&mut workspace.command(&[command, ".", "--no-build", "--target", "2.9", "--format", format]))
    };
    let [audit, markdown, html] = medians(
        ROUNDS,
        [&mut || timed("audit", "text"), &mut || timed("plan", "markdown"), &mut || timed("plan", "html")],
    );
    let row = |(format, ours): (&str, Sample)| Row {
        work: format!("`plan` for {CLUSTERS} clusters, as {format} (their `audit`: {:.1?})", audit.time),
        ours,
        baseline: "`audit` and 1 s",
        baseline_time: audit.time + BUDGET,
        ratio_limit: 1.0,
        mib_limit: None,
    };
    [("markdown", markdown), ("HTML", html)].map(row).into()
}
