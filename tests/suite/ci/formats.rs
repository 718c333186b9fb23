//! What each format shows, and several in one run.

use serde_json::Value;

use super::{new_source, old_source};
use crate::support::{FORMATS, Run, Workspace};

const VERSIONS: [&str; 4] = ["--current", "2.6.4", "--target", "2.7.0"];

/// An error, a warning and a gap.
fn example() -> Workspace {
    Workspace::with(&[
        ("apps/old source.yaml", &old_source("one")),
        ("apps/newer.yaml", &old_source("two").replace("v1beta1", "v1beta2")),
        ("apps/broken.yaml", &(new_source("three") + "  ref: [\n")),
    ])
}

fn audit(workspace: &Workspace, flags: &[&str]) -> Run {
    workspace.run(&[&["audit"], &VERSIONS[..], flags].concat())
}

#[test]
fn each_has_its_snapshot_and_the_same_exit_code() {
    let workspace = example();
    let newest = workspace.audit(&[]).json()["catalog"]["newest"].take();
    for format in FORMATS {
        let mut run = audit(&workspace, &["--format", format]);
        assert_eq!(run.code, 1, "{format}");
        if format == "sarif" {
            let mut log = run.json();
            log["runs"][0]["tool"]["driver"]["rules"].take();
            run.stdout = format!("{log:#}");
        }
        if format == "html" {
            let body: &str = run.stdout.split_once("<main>").unwrap().1.split_once("</main>").unwrap().0;
            run.stdout = body.replace("</p>", "</p>\n").replace("</ul>", "</ul>\n");
        }
        let text = run.stdout.replace(newest.as_str().unwrap(), "NEWEST").replace(env!("CARGO_PKG_VERSION"), "VERSION");
        insta::assert_snapshot!(format, text);
    }
}

#[test]
fn a_fleet_shows_each_clusters_blockers_and_next_hop() {
    let instance = |version: &str| {
        format!(
            "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {{name: flux}}\nspec: {{distribution: {{version: {version}}}}}\n"
        )
    };
    let workspace = Workspace::with(&[
        ("prod/kustomization.yaml", "resources: [flux.yaml, source.yaml]"),
        ("prod/flux.yaml", &instance("2.2.3")),
        ("prod/source.yaml", &old_source("one")),
        ("staging/kustomization.yaml", "resources: [flux.yaml]"),
        ("staging/flux.yaml", &instance("2.7.5")),
    ]);
    let clusters = workspace.audit(&["--target", "2.7.5"]).json()["clusters"].take();
    let hops = workspace.run(&["plan", "prod", "--current", "2.2.3", "--target", "2.7.5", "--format", "json"]).json();
    assert_eq!((&clusters[0]["blockers"], &clusters[0]["nextHop"]), (&1.into(), &hops["hops"][0]["to"]));
    assert_eq!((&clusters[1]["blockers"], &clusters[1]["nextHop"]), (&0.into(), &Value::Null));
    let text = workspace.run(&["audit", "--target", "2.7.5"]).stdout;
    insta::assert_snapshot!(text.split("\n\n").next().unwrap());
}

#[test]
fn a_gap_shows_in_each() {
    for format in FORMATS {
        let run = audit(&example(), &["apps/broken.yaml", "--format", format]);
        assert!(
            run.code == 3 && run.stdout.contains("apps/broken.yaml") && run.stdout.contains("not valid YAML"),
            "{run:?}"
        );
    }
}

#[test]
fn one_run_writes_them_all_and_the_next_run_does_not_audit_them() {
    let workspace = example();
    let alone = FORMATS.map(|format| audit(&workspace, &["--format", format]).stdout);
    let files =
        ["a.txt", "b.txt", "report.json", "a.md", "a.sarif", "junit.xml", "c.txt", "gl-code-quality.json", "a.html"];
    let flags = FORMATS.iter().zip(files).map(|(format, file)| format!("--format={format}=out/{file}"));
    let flags: Vec<String> = flags.collect();
    let run = audit(&workspace, &flags.iter().map(String::as_str).collect::<Vec<&str>>());
    assert_eq!(run.stdout, alone[0]);
    assert_eq!(files.map(|file| workspace.read(&format!("out/{file}"))), alone);
    // To an audit these are prose, in which an old version is worth an info.
    for file in files.iter().filter(|file| [".txt", ".md", ".html"].iter().any(|end| file.ends_with(end))) {
        std::fs::remove_file(workspace.path().join("out").join(file)).unwrap();
    }
    assert_eq!(audit(&workspace, &[]).stdout, alone[0]);
}

#[test]
fn two_cannot_share_a_destination() {
    for flags in [["--format", "json", "--format", "text"], ["--format", "json=a", "--output", "a"]] {
        let run = audit(&example(), &flags);
        assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{flags:?}");
    }
}

#[test]
fn github_appends_to_the_job_summary() {
    let workspace = example();
    let markdown = audit(&workspace, &["--format", "markdown"]).stdout;
    workspace.write("summary.md", "earlier\n");
    for format in ["github", "json"] {
        let mut command = workspace.command(&[&["audit", "--format", format], &VERSIONS[..]].concat());
        command.env("GITHUB_STEP_SUMMARY", "summary.md").output().unwrap();
    }
    assert_eq!(workspace.read("summary.md"), format!("earlier\n{markdown}"));
}

#[test]
fn paths_for_a_forge_start_at_the_git_root() {
    let workspace = example().in_git();
    for format in ["sarif", "github", "gitlab"] {
        let mut command = workspace.command(&["audit", "newer.yaml", "--format", format]);
        let run = Run::from(command.current_dir(workspace.path().join("apps")).output().unwrap());
        assert!(run.stdout.contains("apps/newer.yaml"), "{run:?}");
    }
}

#[test]
fn fingerprints_are_distinct_and_survive_moved_lines() {
    let twice = format!("{0}---\n{0}", old_source("one"));
    let workspace = Workspace::with(&[("a.yaml", &twice), ("b.yaml", &twice)]);
    let fingerprints = || -> Vec<String> {
        let issues = audit(&workspace, &["--format", "gitlab"]).json();
        issues.as_array().unwrap().iter().map(|issue| issue["fingerprint"].to_string()).collect()
    };
    let before = fingerprints();
    assert_eq!(before.iter().collect::<std::collections::HashSet<&String>>().len(), 4);
    workspace.write("a.yaml", format!("# moved\n{twice}"));
    assert_eq!(fingerprints(), before);
}

#[test]
fn sarif_has_help_for_the_rule_of_each_result() {
    let run = audit(&example(), &["--format", "sarif"]).json()["runs"][0].take();
    let rules: &[Value] = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().all(|rule| rule["fullDescription"]["text"].as_str().unwrap().len() <= 1024));
    let rule = rules.iter().find(|rule| rule["id"] == run["results"][0]["ruleId"]).unwrap();
    assert!(rule["help"]["markdown"].as_str().unwrap().contains("## Why it matters"));
}

#[test]
fn one_sarif_fix_makes_all_the_changes_that_belong_together() {
    let overlay = "# é\nresources: [source.yaml]\npatches:\n  - {path: é.yaml, target: {kind: GitRepository, version: v1beta1}}\n";
    let workspace = Workspace::with(&[
        ("source.yaml", &format!("{}  gitImplementation: go-git\n", old_source("one"))),
        ("kustomization.yaml", overlay),
        ("é.yaml", "[{op: add, path: /spec/suspend, value: true}]"),
    ]);
    let results = audit(&workspace, &["--format", "sarif"]).json()["runs"][0]["results"].take();
    assert!(!results.to_string().contains("example.com"), "only changed lines are quoted");
    let result = results.as_array().unwrap().iter().find(|result| result["ruleId"] == "api-removed").unwrap();
    for change in result["fixes"][0]["artifactChanges"].as_array().unwrap() {
        let name = change["artifactLocation"]["uri"].as_str().unwrap();
        let mut text = workspace.read(name);
        for replacement in change["replacements"].as_array().unwrap().iter().rev() {
            let offset = |end: &str| {
                let number =
                    |unit: &str| replacement["deletedRegion"][format!("{end}{unit}")].as_u64().unwrap() as usize;
                let line: usize = text.split_inclusive('\n').take(number("Line") - 1).map(str::len).sum();
                line + text[line..].chars().take(number("Column") - 1).map(char::len_utf8).sum::<usize>()
            };
            text.replace_range(
                offset("start")..offset("end"),
                replacement["insertedContent"]["text"].as_str().unwrap(),
            );
        }
        workspace.write(name, text);
    }
    assert_eq!(workspace.read("source.yaml"), new_source("one"));
    assert_eq!(workspace.read("kustomization.yaml"), overlay.replace("v1beta1", "v1"));
    workspace.write("source.yaml", old_source("one"));
    assert!(!workspace.run(&["audit", "--format", "sarif"]).stdout.contains("artifactChanges"));
}

#[test]
fn large_reports_stay_within_githubs_limits() {
    let unknown = |number: usize| format!("apiVersion: source.toolkit.fluxcd.io/v{number}x\nkind: Bucket\n---\n");
    let workspace = Workspace::with(&[("many.yaml", &(0..25_010).map(unknown).collect::<String>())]);
    let run = audit(&workspace, &["--format", "sarif", "--format", "markdown=comment.md"]);
    assert_eq!(run.json()["runs"][0]["results"].as_array().unwrap().len(), 25_000);
    assert!(run.stdout.contains("10 findings left out"));
    let comment = workspace.read("comment.md");
    assert!(comment.len() < 65_536 && comment.contains("Left out for length") && comment.contains("25010 errors"));
}

/// Both the scan and the report work in batches, and these are more than either takes at once.
#[test]
fn json_lists_the_findings_of_many_files_in_their_order() {
    let workspace = Workspace::new();
    let names: Vec<String> = (0..2_100).map(|number| format!("apps/{number:04}.yaml")).collect();
    names.iter().for_each(|name| workspace.write(name, old_source("one")));
    let report: Value = audit(&workspace, &["--no-build", "--format", "json"]).json();
    let files = report["findings"].as_array().unwrap().iter().map(|finding| finding["file"].as_str().unwrap());
    assert!(files.eq(&names));
}
