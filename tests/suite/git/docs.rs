//! Pages that the product writes. `UPDATE_DOCS=1 cargo test docs::` writes them again.

use std::fs;

use super::manifests::words;
use crate::support::{Workspace, project_path};

#[test]
#[ignore = "needs kustomize"]
fn generated_pages_are_current() {
    let pages = [
        ("docs/rules.md", "rules --markdown"),
        ("docs/examples/plan.md", "plan repo --snapshot cluster.json --target 2.7"),
        ("docs/examples/notes.md", "notes --current 0.17.2 --target 0.24.0"),
    ];
    for (page, command) in pages {
        let text = Workspace::from_fixture("demo").run(&words(command)).stdout;
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(project_path(page), &text).unwrap();
        }
        assert!(
            fs::read_to_string(project_path(page)).unwrap() == text,
            "{page} is not what `fluxaudit {command}` prints"
        );
    }
}

#[test]
fn the_readme_quotes_the_demo_truly() {
    let readme = fs::read_to_string(project_path("README.md")).unwrap();
    let quoted = readme.split("```text\n").nth(1).and_then(|rest| rest.split("\n```").next()).unwrap();
    let demo = Workspace::new().run(&["demo"]).stdout;
    for paragraph in quoted.split("\n\n") {
        assert!(demo.contains(paragraph), "the demo does not print:\n{paragraph}");
    }
}

#[test]
fn the_demo_blames_no_flag_for_what_it_does_not_build() {
    let demo = Workspace::new().run(&["demo"]).stdout;
    assert!(demo.contains("did not build what the clusters apply: the demo runs no other program"), "{demo}");
}
