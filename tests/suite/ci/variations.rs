//! Ordinary differences in how a file is saved change nothing.

use super::old_source;
use crate::support::{Workspace, utf16};

/// The same text as editors and shells save it.
fn saved_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("byte order mark", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("UTF-16BE", utf16(text, u16::to_be_bytes)),
        ("no final line end", text.trim_end().into()),
        ("trailing blanks", text.replace('\n', "  \n").into()),
    ]
}

/// The same data in other YAML. JSON sorts the keys and quotes everything.
fn written_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let data: serde_json::Value = serde_yaml::from_str(text).unwrap();
    vec![
        ("JSON", data.to_string().into()),
        ("JSON with tabs", format!("{data:#}").replace("  ", "\t").into()),
        ("markers", format!("%YAML 1.1\n---\n{text}...\n").into()),
        ("empty documents", format!("---\n---\n# a\n{text}---\n").into()),
        ("comments", text.replace('\n', " # é\n\n").into()),
        ("indented", format!("\n{text}").replace('\n', "\n  ").into()),
    ]
}

#[test]
fn of_a_manifest() {
    let text = old_source("one");
    let outcome = |bytes: &[u8]| {
        let workspace = Workspace::new();
        workspace.write("a.yaml", bytes);
        workspace.audit(&["--current", "2.7"]).json()
    };
    let expected = outcome(text.as_bytes());
    for (name, bytes) in saved_forms(&text) {
        assert_eq!(outcome(&bytes), expected, "{name}");
    }
    for (name, bytes) in written_forms(&text) {
        let mut report = outcome(&bytes);
        ["line", "column"].iter().for_each(|key| report["findings"][0][key] = expected["findings"][0][key].clone());
        assert_eq!(report, expected, "{name}");
    }
}

#[test]
fn of_several_documents_with_an_ignore() {
    let text = format!(
        "{}---\n# fluxaudit: ignore[api-removed] a\n{}---\n{}",
        old_source("a"),
        old_source("b"),
        old_source("c")
    );
    for (name, bytes) in saved_forms(&text) {
        let workspace = Workspace::new();
        workspace.write("a.yaml", bytes);
        let found = super::places(&workspace.audit(&["--current", "2.7"]));
        assert_eq!(found, ["api-removed a.yaml:1", "api-removed a.yaml:20"], "{name}");
    }
}

#[test]
fn of_the_config() {
    let text = "version: 1\ncurrent: 2.7\nignore:\n- rule: api-removed\n  reason: vendored\n  expires: 2999-01-01\n";
    for (name, bytes) in saved_forms(text).into_iter().chain(written_forms(text)) {
        let workspace = Workspace::with(&[("a.yaml", &old_source("one"))]);
        workspace.write(".fluxaudit.yaml", bytes);
        let run = workspace.audit(&[]);
        assert!(run.code == 0 && run.json()["current"] == "2.7.5", "{name}: {run:?}");
    }
}

#[test]
fn of_the_baseline() {
    let workspace = Workspace::with(&[("a.yaml", &old_source("one"))]);
    workspace.audit(&["--write-baseline", "known.json"]);
    let text = workspace.read("known.json");
    for (name, bytes) in saved_forms(&text).into_iter().chain(written_forms(&text).into_iter().take(2)) {
        workspace.write("known.json", bytes);
        let run = workspace.audit(&["--baseline", "known.json"]);
        assert!(run.code == 0 && run.json()["summary"]["baselined"] == 1, "{name}: {run:?}");
    }
}
