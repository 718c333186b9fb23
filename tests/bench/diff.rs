//! `diff --base` after a change to one file, beside a warm audit and the one build that the file is in.

use std::process::Command;

use crate::Options;
use crate::build::generate;
use crate::measure::{Row, medians, once};
use crate::support::Workspace;
use crate::support::git::commit;
use crate::support::server::program;

const ROUNDS: usize = 5;
const PATCH: &str = "apps/app-0/prod/patch.yaml";

fn row(clusters: usize) -> Row {
    let (workspace, cache) = (generate(clusters), Workspace::new());
    commit(&workspace);
    let original: String = workspace.read(PATCH);
    let run = |arguments: &[&str]| {
        let mut command: Command = workspace.command(arguments);
        once(command.args(["--format", "json", "--current", "2.9"]).env("XDG_CACHE_HOME", cache.path()))
    };
    // A new number in each round keeps that build out of the cache.
    let mut replicas: usize = 3;
    let [audit, diff, build] = medians(
        ROUNDS,
        [
            &mut || run(&["audit"]),
            &mut || {
                replicas += 1;
                workspace.write(PATCH, original.replace("replicas: 3", &format!("replicas: {replicas}")));
                run(&["diff", "--base", "HEAD"])
            },
            &mut || once(Command::new(program("kustomize")).arg("build").arg(workspace.path().join("apps/app-0/prod"))),
        ],
    );
    Row {
        work: format!("`diff --base`, one file, {clusters} x 80 Kustomizations"),
        ours: diff,
        baseline: "two warm audits and a build",
        baseline_time: 2 * audit.time + build.time,
        ratio_limit: 1.0,
        mib_limit: None,
    }
}

pub fn run(_: &Options) -> Vec<Row> {
    [1, 100].map(row).into()
}
