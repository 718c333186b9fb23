//! Commit templates that use the data which Flux 2.7 took away.

use std::ops::Range;

use semver::Version;

use crate::catalog::Rule;
use crate::finding::{Applicability, Edit, Finding, Remedy};
use crate::rules::subject::Subject;
use crate::rules::{Context, Output};
use crate::yaml::{Span, template};

const REMOVED_IN: Version = Version::new(2, 7, 0);
const REPLACED_FROM: Version = Version::new(2, 3, 0);
const REMOVED: [&str; 3] = [".Updated", ".Changed.ImageResult", ".ImageResult"];
/// What renaming `.Updated` gives.
const NEVER_EXISTED: [&str; 2] = [".Changed.Images", ".Changed.Files"];
const EXAMPLE: &str =
    "messageTemplate: |\n  {{ range .Changed.Changes -}}\n  - {{ .OldValue }} -> {{ .NewValue }}\n  {{ end -}}";

pub fn check<'c>(context: &'c Context<'c>, subjects: &[Subject<'c>], output: &mut Output) {
    for subject in subjects.iter().filter(|subject| subject.kind == "ImageUpdateAutomation") {
        for field in ["spec.git.commit.messageTemplate", "spec.commit.messageTemplate"] {
            let Some(word) = subject.node.str_at(field).and_then(first_stale_part) else { continue };
            // What is written keeps its variables, and a live object has only itself.
            let written = subject.file_node(field).map_or(subject.node.at(field), |file_node| file_node.node);
            let text: &str = written.as_str().unwrap_or_default();
            let remedy = remedy(context, subject, field, text);
            output.push_for(subject.cluster_groups, |cluster_group| {
                let mut finding = if REMOVED.contains(&word) {
                    let message = format!(
                        "Flux 2.7 removes `{word}` from commit templates; the automation stalls at its next commit"
                    );
                    let finding = Finding::new(
                        Rule::CommitTemplate,
                        context.severity_of_break(cluster_group.installed, &REMOVED_IN)?,
                        message,
                    );
                    if context.current_release(cluster_group).version < REMOVED_IN || cluster_group.installed.is_none()
                    {
                        finding.breaking_in(&REMOVED_IN)
                    } else {
                        finding
                    }
                } else {
                    Finding::new(
                        Rule::CommitTemplate,
                        crate::finding::Severity::Error,
                        format!("`{word}` does not exist; the automation stalls at its next commit"),
                    )
                };
                finding = subject.locate(finding.remedy(remedy.clone()), field);
                if let Some(file_node) = subject.file_node(field)
                    && let Some(at) = file_node.file.text[file_node.node.span().range()]
                        .find(word)
                        .map(|at| file_node.node.span().start as usize + at)
                {
                    finding = finding.at(file_node.file.locate(Span::new(at..at + word.len())));
                }
                Some(finding)
            });
        }
    }
}

fn remedy(context: &Context<'_>, subject: &Subject<'_>, field: &str, text: &str) -> Remedy {
    const ADVICE: &str = "range over `.Changed.Changes`, whose items have OldValue, NewValue and Setter; `.Changed` has neither Images nor Files";
    let rewritten = rewrite(text).filter(|(new, _)| new != text && first_stale_part(new).is_none());
    let yaml = rewritten.as_ref().map_or_else(
        || EXAMPLE.to_owned(),
        |(text, _)| format!("messageTemplate: |\n  {}", text.trim_end().replace('\n', "\n  ")),
    );
    if subject.cluster_groups.iter().any(|cluster_group| context.current_release(cluster_group).version < REPLACED_FROM)
    {
        return Remedy::waiting(format!("once Flux 2.3 is installed, and before 2.7: {ADVICE}"), &REPLACED_FROM)
            .yaml(yaml);
    }
    match rewritten.zip(subject.file_node(field).filter(|file_node| !file_node.source().templated)) {
        Some(((text, Applicability::Safe), file_node)) => Remedy::with_edits(
            Applicability::Safe,
            "use the same data from `.Changed`",
            vec![Edit::set(&file_node, &text)],
        ),
        Some(((text, applicability), file_node)) => {
            let description = "print each change's NewValue; for a :tag or :name marker that is only a part of the image, and an image may repeat";
            Remedy::with_edits(applicability, description, vec![Edit::set(&file_node, &text)]).yaml(yaml)
        }
        None => Remedy::manual(ADVICE).yaml(yaml),
    }
}

/// The words of an action, each with its range in the template.
type Words<'t> = Vec<(Range<usize>, &'t str)>;

fn words<'t>(text: &'t str, action: &Range<usize>) -> Words<'t> {
    let inner = text[action.start + 2..action.end - 2].trim_matches('-');
    let words =
        inner.split(|letter: char| letter.is_whitespace() || "(),|".contains(letter)).filter(|word| !word.is_empty());
    words
        .map(|word| (word.as_ptr() as usize - text.as_ptr() as usize, word))
        .map(|(start, word)| (start..start + word.len(), word))
        .collect()
}

/// Every action but comments.
fn actions(text: &str) -> Vec<Words<'_>> {
    let actions =
        template::actions(text).into_iter().filter(|action| action.len() >= 4).map(|action| words(text, &action));
    actions.filter(|words| words.first().is_none_or(|(_, word)| !word.starts_with("/*"))).collect()
}

/// The first use of missing data, also through a variable that `$name := .` made.
fn first_stale_part(text: &str) -> Option<&'static str> {
    let actions = actions(text);
    let is_root = |name: &str| {
        actions.iter().any(|words| matches!(words[..], [(_, own), (_, ":="), (_, "." | "$")] if own == name))
    };
    actions.iter().flatten().find_map(|(_, word)| {
        let (variable, fields) = word.split_at(word.find('.')?);
        stale_part(word).or_else(|| stale_part(fields).filter(|_| is_root(variable)))
    })
}

/// The missing data that a word such as `$.Updated.Images` starts with.
fn stale_part(word: &str) -> Option<&'static str> {
    let follows = |part: &&str| {
        word.trim_start_matches('$').strip_prefix(part).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    REMOVED.into_iter().chain(NEVER_EXISTED).find(follows)
}

/// None unless every use of the removed data is a loop that has a true counterpart.
fn rewrite(text: &str) -> Option<(String, Applicability)> {
    let actions = actions(text);
    let mut replacements: Vec<(Range<usize>, String)> = Vec::new();
    let mut applicability = Applicability::Safe;
    for (index, action) in actions.iter().enumerate() {
        let Some((range, word)) = action.iter().find(|(_, word)| stale_part(word).is_some()) else { continue };
        let (root, member) = word.rsplit_once('.').filter(|_| !word.starts_with(".ImageResult"))?;
        let head: Vec<&str> = action.iter().map(|(_, word)| *word).collect();
        let (key, value) = match head[..] {
            ["range", _] => (None, None),
            ["range", value, ":=", _] => (None, Some(value)),
            ["range", key, value, ":=", _] => (Some(key), Some(value)),
            _ => return None,
        };
        let body = loop_body(&actions[index + 1..])?;
        // A variable would carry the item, with the fields that it no longer has, out of sight.
        if body.iter().flatten().any(|(_, word)| matches!(*word, ":=" | "=" | "template")) {
            return None;
        }
        let body = body.iter().flatten();
        let uses: Vec<&(Range<usize>, &str)> =
            body.filter(|(_, word)| word.starts_with('.') || word.split('.').next() == value).collect();
        let counterpart = match member {
            "Files" | "Objects" if key.is_some() && uses.is_empty() => {
                if member == "Files" {
                    "FileChanges"
                } else {
                    "Objects"
                }
            }
            "Images" if uses.iter().all(|(_, word)| *word == "." || Some(*word) == value) => {
                applicability = Applicability::Unsafe;
                replacements.extend(
                    uses.iter()
                        .map(|(range, word)| (range.clone(), format!("{}.NewValue", word.trim_end_matches('.')))),
                );
                "Changes"
            }
            _ => return None,
        };
        replacements
            .push((range.clone(), format!("{}.Changed.{counterpart}", if root.starts_with('$') { "$" } else { "" })));
    }
    replacements.sort_by_key(|(range, _)| range.start);
    replacements.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start).then_some(())?;
    let mut rewritten = text.to_owned();
    replacements.into_iter().rev().for_each(|(range, replacement)| rewritten.replace_range(range, &replacement));
    Some((rewritten, applicability))
}

/// The actions up to the `end` that closes a loop.
fn loop_body<'a, 't>(actions: &'a [Words<'t>]) -> Option<&'a [Words<'t>]> {
    let mut depth: i32 = 1;
    let end = actions.iter().position(|action| {
        depth += match action.first().map(|(_, word)| *word) {
            Some("range" | "if" | "with") => 1,
            Some("end") => -1,
            _ => 0,
        };
        depth == 0
    })?;
    Some(&actions[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loops_with_a_true_counterpart_are_rewritten() {
        let images = rewrite("{{range .Updated.Images}}{{println .}}{{end}}");
        assert_eq!(
            images,
            Some(("{{range .Changed.Changes}}{{println .NewValue}}{{end}}".to_owned(), Applicability::Unsafe))
        );
        let files = rewrite("{{ range $f, $_ := .Updated.Files -}}\n- {{ $f }}\n{{ end -}}");
        assert_eq!(
            files,
            Some((
                "{{ range $f, $_ := .Changed.FileChanges -}}\n- {{ $f }}\n{{ end -}}".to_owned(),
                Applicability::Safe
            ))
        );
        for manual in [
            "{{ range .Updated.Images }}{{ .Repository }}{{ end }}",
            "{{ len .Updated.Images }}",
            "{{ range .Updated.Images }}{{ $image := . }}{{ $image.Repository }}{{ end }}",
            "{{ range $f, $r := .Updated.Files }}{{ $r.Objects }}{{ end }}",
        ] {
            assert_eq!(rewrite(manual), None, "{manual}");
        }
    }
}
