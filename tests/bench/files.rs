//! Audits of files: a large tree, growth with size, and start-up.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::Options;
use crate::measure::{Row, Sample, medians, once, whatever_the_exit};
use crate::support::{Workspace, words};

const COPIES: usize = 25;
const ROUNDS: usize = 9;
const AUDIT: [&str; 4] = ["audit", "--no-build", "--format", "json"];

/// They are timed if they are on PATH. Without schemas, kubeconform fetches nothing and only reads.
const PEERS: [(&str, &[&str]); 2] = [
    ("pluto", &["detect-files", "-d", ".", "-o", "json"]),
    ("kubeconform", &["-ignore-missing-schemas", "-schema-location", "none/{{.ResourceKind}}.json", "."]),
];

pub fn release(name: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2beta1\nkind: HelmRelease\nmetadata:\n  name: {name}\n  namespace: apps\n\
         spec:\n  interval: 5m\n  chart:\n    spec:\n      chart: web\n      sourceRef:\n        kind: HelmRepository\n        \
         name: charts\n  values:\n    replicas: 2\n    image: registry.example.com/{name}:1.0.0\n"
    )
}

/// About 1,400 files: applications with a base and two overlays.
fn generate(workspace: &Workspace, root: &Path) {
    const KUSTOMIZATION: &str = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";
    for number in 0..200 {
        let name = format!("app-{number}");
        let write = |file: &str, text: &str| workspace.write(root.join(&name).join(file), text);
        let settings: String = (0..200).map(|key| format!("  SETTING_{key}: value-{number}-{key}\n")).collect();
        write("base/release.yaml", &release(&name));
        write(
            "base/settings.yaml",
            &format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{settings}"),
        );
        write("base/kustomization.yaml", &format!("{KUSTOMIZATION}resources: [release.yaml, settings.yaml]\n"));
        for overlay in ["staging", "prod"] {
            write(&format!("{overlay}/patch.yaml"), &release(&name));
            write(
                &format!("{overlay}/kustomization.yaml"),
                &format!("{KUSTOMIZATION}resources: [../base]\npatches:\n  - path: patch.yaml\n"),
            );
        }
    }
}

fn copies(options: &Options, count: usize) -> Workspace {
    let workspace = Workspace::new();
    for copy in 0..count {
        let root = Path::new("copies").join(copy.to_string());
        let Some(checkout) = &options.checkout else {
            generate(&workspace, &root);
            continue;
        };
        let mut walker = ignore::WalkBuilder::new(checkout);
        walker.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
        for path in walker.build().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
            workspace.write(root.join(path.strip_prefix(checkout).unwrap()), fs::read(&path).unwrap());
        }
    }
    workspace
}

fn audit(workspace: &Workspace) -> impl FnMut() -> Sample {
    || once(&mut workspace.command(&AUDIT))
}

fn row(work: String, ours: Sample, baseline: &'static str, baseline_time: Duration, ratio_limit: f64) -> Row {
    Row { work, ours, baseline, baseline_time, ratio_limit, mib_limit: None }
}

pub fn tree(options: &Options) -> Vec<Row> {
    let workspace = copies(options, COPIES);
    let mut grep = || once(Command::new("grep").args(["-rc", "toolkit.fluxcd.io", "."]).current_dir(workspace.path()));
    let mut fix = || once(&mut workspace.command(&["fix", "--no-build", "--diff", "--current", "2.6"]));
    let [grep, audit, fix] = medians(ROUNDS, [&mut grep, &mut audit(&workspace), &mut fix]);
    let summary = workspace.audit(&["--no-build"]).json()["summary"].take();
    let work = format!("`audit` of {} files with {} Flux objects", summary["files"], summary["objects"]);
    let mut rows: Vec<Row> = vec![
        Row { mib_limit: Some(150), ..row(work, audit, "`grep -rc`", grep.time, 1.5) },
        row("`fix --diff` of the same".to_owned(), fix, "`audit`", audit.time, 2.0),
    ];
    for (name, arguments) in PEERS {
        if Command::new(name).arg("-h").output().is_ok() {
            let [ours, peer] = medians(
                3,
                [&mut self::audit(&workspace), &mut || {
                    whatever_the_exit(Command::new(name).args(arguments).current_dir(workspace.path()))
                }],
            );
            rows.push(row("That `audit`".to_owned(), ours, name, peer.time, 1.0));
        }
    }
    rows
}

pub fn scaling(options: &Options) -> Vec<Row> {
    let one_file = |documents: usize| {
        let releases: Vec<String> = (0..documents).map(|number| release(&format!("app-{number}"))).collect();
        Workspace::with(&[("releases.yaml", &releases.join("---\n"))])
    };
    let growth = |work: &str, baseline: &'static str, small: Workspace, large: Workspace| {
        let [small, large] = medians(ROUNDS, [&mut audit(&small), &mut audit(&large)]);
        row(work.to_owned(), large, baseline, small.time, 12.0)
    };
    vec![
        growth("`audit` of 30 copies", "3 copies", copies(options, 3), copies(options, 30)),
        growth("`audit` of 50,000 documents in one file", "5,000", one_file(5_000), one_file(50_000)),
    ]
}

/// Every command, on ten times the findings in one document.
pub fn list(_options: &Options) -> Vec<Row> {
    let list_of = |count: usize| {
        let item =
            |number: usize| format!("- {}\n", release(&format!("app-{number}")).trim_end().replace('\n', "\n  "));
        format!("apiVersion: v1\nkind: List\nitems:\n{}", (0..count).map(item).collect::<String>())
    };
    let texts: [String; 2] = [2_000, 20_000].map(list_of);
    let formats = crate::support::FORMATS.iter().map(|format| format!("audit --format {format}"));
    let others = ["fix --diff", "fix", "plan .", "notes .", "audit --write-baseline known.json"].map(str::to_owned);
    let growth = |command: String| {
        let arguments: String = format!("{command} --no-build --current 2.6 --target 2.7");
        let run = |text: &str| once(&mut Workspace::with(&[("list.yaml", text)]).command(&words(&arguments)));
        let [small, large] = medians(3, [&mut || run(&texts[0]), &mut || run(&texts[1])]);
        row(format!("`{command}` of a `List` of 20,000"), large, "2,000", small.time, 12.0)
    };
    formats.chain(others).map(growth).collect()
}

pub fn start(_options: &Options) -> Vec<Row> {
    let workspace = Workspace::with(&[("release.yaml", &release("web"))]);
    let [ours] = medians(101, [&mut || once(&mut workspace.command(&["audit", "release.yaml"]))]);
    vec![row("`audit` of one small file".to_owned(), ours, "budget", Duration::from_millis(20), 1.0)]
}
