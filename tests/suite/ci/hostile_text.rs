//! Names, paths and values from users' files stay text in every format.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use crate::support::{FORMATS, Run, Workspace};

const HOSTILE: &str = "::stop-commands::x\u{1b}[31m\u{9b}\u{7}\u{202e}\u{ffff}\r\n::error::forged ##[error]forged %0A,\
                       <script>&amp;]]>|``` ![a](b) **c** @team www.example.com $(id)'\"{0}";

/// The text is a cluster's directory, an object's name, a version, a field and a file that cannot be read.
fn audit(format: &str) -> Run {
    let workspace = Workspace::new();
    let object = |api_version: &str, spec: serde_json::Value| {
        let metadata = json!({"name": HOSTILE, "namespace": HOSTILE});
        let object = json!({"apiVersion": api_version, "kind": "GitRepository", "metadata": metadata, "spec": spec});
        // YAML has these characters only as escapes.
        object.to_string().replace('\u{9b}', r"\u009b").replace('\u{ffff}', r"\uffff")
    };
    let documents = [
        object("source.toolkit.fluxcd.io/v1beta1", json!({})),
        object(&format!("source.toolkit.fluxcd.io/v1{HOSTILE}"), json!({})),
        object("source.toolkit.fluxcd.io/v1", json!({HOSTILE: 1, "interval": "1m", "url": "https://example.com"})),
    ];
    workspace.write(format!("{HOSTILE}/{HOSTILE}.yaml"), documents.join("\n---\n"));
    workspace.write(format!("{HOSTILE}/broken.yaml"), "apiVersion: source.toolkit.fluxcd.io/v1\na: [");
    let components = Workspace::from_fixture("demo/repo/clusters/prod/flux-system").read("gotk-components.yaml");
    workspace.write(format!("{HOSTILE}/flux-system/gotk-components.yaml"), components);
    let run = workspace.run(&["audit", HOSTILE, "--target", "2.7", "--verbose", "--format", format]);
    assert!(run.code == 1 && run.stdout.contains("forged"), "{run:?}");
    run
}

#[test]
fn no_format_acts_on_a_terminal_or_on_a_runner() {
    for format in FORMATS {
        let text = audit(format).stdout;
        let acts = |letter: char| (letter.is_control() && letter != '\n') || ['\u{202e}', '\u{ffff}'].contains(&letter);
        assert_eq!(text.chars().find(|letter| acts(*letter)), None, "{format}");
        for line in text.lines().filter(|line| format != "github" || !line.starts_with("::")) {
            assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{format}: {line}");
        }
    }
}

#[test]
fn json_gives_the_text_back() {
    let finding = audit("json").findings("api-removed").remove(0);
    assert_eq!(finding["object"]["name"], HOSTILE);
    assert_eq!(finding["file"], format!("{HOSTILE}/{HOSTILE}.yaml"));
}

/// Findings and gaps.
fn entries() -> usize {
    let report = audit("json").json();
    report["findings"].as_array().unwrap().len() + report["unchecked"].as_array().unwrap().len()
}

#[test]
fn github_has_one_command_for_each_entry_with_only_our_properties() {
    let text = audit("github").stdout;
    let commands: Vec<&str> =
        text.lines().filter_map(|line| Some(line.strip_prefix("::")?.split_once("::")?.0)).collect();
    assert_eq!(commands.len(), entries());
    for command in commands {
        let (level, properties) = command.split_once(' ').unwrap();
        let keys: Vec<&str> = properties.split(',').map(|property| property.split('=').next().unwrap()).collect();
        assert!(["error", "warning", "notice"].contains(&level), "{command}");
        assert!(keys == ["file", "line", "col", "title"] || keys == ["title"], "{command}");
    }
    assert!(text.contains("%250A"));
}

#[test]
fn gitlab_has_one_issue_for_each_entry() {
    let issues = audit("gitlab").json();
    assert_eq!(issues.as_array().unwrap().len(), entries());
    assert!(issues.as_array().unwrap().iter().any(|it| it["location"]["path"] == format!("{HOSTILE}/{HOSTILE}.yaml")));
}

#[test]
fn sarif_has_valid_uris_and_no_links_or_placeholders() {
    for result in audit("sarif").json()["runs"][0]["results"].as_array().unwrap() {
        let uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
        assert!(uri.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%/-_.~".contains(&byte)), "{uri}");
        let text = result["message"]["text"].as_str().unwrap();
        assert!(!text.contains("[a](b)") && !text.replace("{{0}}", "").contains("{0}"), "{text}");
    }
}

#[test]
fn junit_is_well_formed_with_one_case_for_each_entry() {
    let text = audit("junit").stdout;
    let document = roxmltree::Document::parse(&text).unwrap();
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("testcase")).count(), entries());
    assert!(
        document.descendants().any(|node| node.attribute("name").is_some_and(|name| name.contains("<script>&amp;")))
    );
}

#[test]
fn markdown_has_no_html_link_or_mention() {
    let text = audit("markdown").stdout;
    let mut shown = String::new();
    for event in Parser::new_ext(&text, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::InlineMath(_) => panic!("{event:?}"),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("{event:?}"),
            Event::Text(text) => shown += &text,
            _ => {}
        }
    }
    assert!(shown.contains("<script>&amp;]]>|``` ![a](b) **c**") && !shown.contains("@team"), "{shown}");
}

#[test]
fn a_suggested_command_keeps_a_path_as_one_word() {
    let path = "a b;$(id)'.yaml";
    let workspace = Workspace::with(&[(path, &super::old_source("one"))]);
    let text = workspace.run(&["audit", path, "--current", "2.7"]).stdout;
    let command = text.split_once("the error with `fluxaudit").unwrap().1.split('`').next().unwrap();
    let words = std::process::Command::new("sh").arg("-c").arg(format!("printf '%s\\n'{command}")).output().unwrap();
    assert_eq!(String::from_utf8(words.stdout).unwrap(), format!("fix\n{path}\n--current\n2.7\n"));
}
