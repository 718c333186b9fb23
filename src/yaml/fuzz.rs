//! Seeded fuzz tests of the readers. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::builder::{self, Budget, Chunk};
use super::{Encoding, Node, Operation, Path, block, comments, parse_manifests, swapped_word, template};

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n ",
    "\n  ",
    "\n    ",
    "\n\n",
    "\n- ",
    " ",
    "  ",
    "a",
    "b c",
    "key: ",
    "x:",
    ":",
    ": ",
    "- ",
    "-",
    "#",
    " # c",
    "'",
    "''",
    "\"",
    "\\",
    "\\n",
    "\\\"",
    "|",
    "|-",
    "|+",
    ">",
    "|2",
    "[",
    "]",
    "{",
    "}",
    "[]",
    "{}",
    ",",
    "? ",
    "&a ",
    "*a",
    "<<: ",
    "!!str ",
    "---",
    "\n---\n",
    "...",
    "%",
    "@",
    "~",
    "1",
    "0x1F",
    "true",
    "é",
    "🙂",
    "\u{85}",
    "\u{a0}",
    "\u{feff}",
    "\t",
    "\r\n",
    "\r",
    "\0",
    "{{",
    "}}",
    "{{- if .a }}",
    "{{ end }}",
    "{{/*",
    "*/}}",
    "{%",
    "%}",
    "{#",
    "<< ",
    ">>",
    "nindent",
    "patch: |\n",
    "kind: fluxcd.io",
];

const SAMPLES: &[&str] = &[
    "---\n# note\na: b\nc:\n  d: 1 # one\n  e:\n  - f\n  - g: h\n    i:\n  j: {}\nk:\n  - - l\n    - 'm'\n",
    "a: one two\n  three\n\n  four\nb:\n  five\n  six\nc: 'it''s\n\n  on  \n  lines'\nd: \"x \\\"y\\\"\n  z\\n\"\n",
    "a: |\n  one\n\n    two\n  # three\n\nb: |-\n  four\n# five\nc:\n- |\n  six\n- d: |\n    seven",
    "a: [b, 'c', \"d\", -1, 2.5]\ne: {f: g, \"h\":[i, {}], 'j': {k: null}} # l\nm:\n- [\n   n,\n   [o]\n  ]\n- {p: q}\n",
    "{\n  \"a\": [1, true,\n\"b\\n\"],\n\n  \"c\": {\"d\": null}\n}\n",
    "a: &a {b: [1, 2]}\nc:\n  <<: *a\npatches:\n- patch: |-\n    - op: add\n      path: /a\n- patch: '{\"a\": 1}'\n",
    "a: b\npatch: |\n  c: d\n  e: [f, g]\n  patch: |-\n    - h\n---\npatch: |\n  ---\n  i: j # k\n  ---\n  l: m\n",
    "{{- if .on }}\nname: {{ .Name }}-é\nlabels: {{ toYaml . | nindent 2 }}\n{{/* a\nb */}}\nv: \"{{ .v }}\"\n{{ end }}\n",
];

/// A sample with a few pieces put in or cut out, or pieces alone.
fn texts() -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<Index>(), 0..3usize, select(PIECES)), 0..4);
    let edited = (select(SAMPLES), edits).prop_map(|(sample, edits)| {
        edits.into_iter().fold(sample.to_owned(), |mut text, (at, cut, piece)| {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + cut), piece);
            text
        })
    });
    let pieces = prop::collection::vec(select(PIECES), 0..12).prop_map(|pieces| format!("a: {}", pieces.concat()));
    prop_oneof![3 => edited, 1 => pieces]
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.cases = config.cases.max(5_000);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

fn has_spans_in(node: &Node, text: &str) -> bool {
    text.get(node.span().range()).is_some()
        && node.entries().iter().all(|entry| text.get(entry.key_span.range()).is_some())
        && node.children().all(|(_, child)| has_spans_in(child, text))
}

/// The way to each node below `node`, which is at `path`.
fn paths_below(node: &Node, path: &Path) -> Vec<Path> {
    let children = node.children().map(|(step, child)| (path.join(&[step]), child));
    children.flat_map(|(path, child)| [paths_below(child, &path), vec![path]].concat()).collect()
}

/// For each string that can be swapped for another word without a second parse, whether that parse agrees.
fn swaps(text: &str) -> Vec<bool> {
    let mut verdicts: Vec<bool> = Vec::new();
    for (index, document) in parse_manifests(text).iter().enumerate() {
        let Ok(root) = &document.root else { continue };
        for path in paths_below(root, &Path::default()) {
            // With these words, a string that holds the node is still read as YAML.
            let operation = Operation::Set { path, value: Node::string("group.fluxcd.io/v1") };
            let Some((span, word)) = swapped_word(text, document, &operation) else { continue };
            let (mut edited, mut expected): (String, Node) = (text.to_owned(), root.clone());
            edited.replace_range(span.range(), word);
            operation.apply(&mut expected);
            verdicts.push(parse_manifests(&edited)[index].root.as_ref().is_ok_and(|it| it.same_data(&expected)));
        }
    }
    verdicts
}

#[test]
fn a_word_is_swapped_in_a_literal_patch_but_not_in_a_quoted_one() {
    assert_eq!(swaps("patch: |\n  kind: Old\n"), [true]);
    assert!(swaps("patch: 'kind: Old'\n").is_empty());
}

#[test]
fn a_word_is_swapped_before_an_anchor_but_not_in_one_or_through_its_alias() {
    assert_eq!(swaps("kind: Old\nown: &shared {kind: Old}\nalias: *shared\nmerged: {<<: *shared}\n"), [true]);
}

/// The trees of both readers with their spans and styles, if the quick one takes the text.
fn both_trees(text: &str) -> Option<(String, String)> {
    let chunk = Chunk { text, offset: 7, unmasked: None, lasting: "" };
    let (quick, _) = block::read(chunk, usize::MAX)?;
    let full = builder::build(chunk, &mut Budget::for_text(text));
    let describe = |root: Node| if root.is_null() { String::new() } else { format!("{root:?}") };
    Some((describe(quick), full.map_or_else(|error| error.to_string(), describe)))
}

#[test]
fn the_quick_reader_takes_plain_block_and_flow_style() {
    assert!(SAMPLES[..5].iter().all(|sample| both_trees(sample).is_some()));
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_quick_reader_agrees_with_the_full_parser(text in texts()) {
        if let Some((quick, full)) = both_trees(&text) {
            prop_assert_eq!(quick, full);
        }
    }

    #[test]
    fn a_swapped_word_changes_nothing_else(text in texts()) {
        prop_assert!(!swaps(&text).contains(&false));
    }

    #[test]
    fn every_span_and_error_lies_in_the_text(text in texts()) {
        for document in parse_manifests(&text) {
            prop_assert!(text.get(document.span.range()).is_some());
            match &document.root {
                Ok(root) => prop_assert!(has_spans_in(root, &text), "{root:?}"),
                Err(error) => prop_assert!(error.offset <= text.len()),
            }
        }
        prop_assert!(comments(&text).into_iter().all(|range| text.get(range).is_some()));
    }

    #[test]
    fn masking_changes_only_actions_and_keeps_lines(text in texts()) {
        let actions = template::actions(&text);
        let masked = template::mask(&text);
        prop_assert_eq!(masked.as_ref().map(String::len), (!actions.is_empty()).then_some(text.len()));
        for (at, (before, after)) in text.bytes().zip(masked.unwrap_or_default().into_bytes()).enumerate() {
            let is_masked = before != b'\n' && actions.iter().any(|action| action.contains(&at));
            let is_right = if is_masked { b" x".contains(&after) } else { before == after };
            prop_assert!(is_right, "at {at}");
        }
    }

    #[test]
    fn decoded_bytes_encode_to_themselves(bytes in prop::collection::vec(select(b"a\n\0\xff\xfe\xef\xbb\xbf\xd8\xdc".to_vec()), 0..8)) {
        let (text, encoding) = Encoding::decode(&bytes);
        prop_assert!(encoding.encode(&text).is_none_or(|encoded| encoded == bytes));
    }
}
