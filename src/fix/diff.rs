//! A change as a patch that `git apply` accepts.

use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

const CONTEXT_LINES: usize = 3;

/// Works on bytes, so that a byte order mark, UTF-16 and line ends are quoted as they are.
pub fn unified_diff(name: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let lines = |bytes| -> Vec<&[u8]> { <[u8]>::split_inclusive(bytes, |byte| *byte == b'\n').collect() };
    let (old, new) = (lines(old), lines(new));
    let mut patch: Vec<u8> = format!("--- {}\n+++ {}\n", quoted("a/", name), quoted("b/", name)).into_bytes();
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        let changes: Vec<_> = hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)).collect();
        let side = |index: fn(&similar::Change<&[u8]>) -> Option<usize>| {
            format!(
                "{},{}",
                changes.iter().find_map(index).map_or(0, |first| first + 1),
                changes.iter().filter_map(index).count()
            )
        };
        patch.extend(
            format!("@@ -{} +{} @@\n", side(|change| change.old_index()), side(|change| change.new_index())).bytes(),
        );
        for change in &changes {
            patch.push(match change.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            patch.extend(change.value());
            if !change.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

/// Git's quoting of a path.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let escaped: String = name
        .iter()
        .map(
            |byte| {
                if is_plain(byte) || *byte == b' ' { char::from(*byte).to_string() } else { format!("\\{byte:03o}") }
            },
        )
        .collect();
    if name.iter().all(is_plain) { format!("{prefix}{escaped}") } else { format!("\"{prefix}{escaped}\"") }
}
