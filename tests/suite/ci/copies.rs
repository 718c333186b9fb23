//! Equal large files are held and parsed once, and each is still a file of its own.

use super::{new_source, old_source, places};
use crate::support::{Workspace, words};

const PADDING_LINES: usize = 8_000;

fn large(manifest: &str) -> String {
    "# padding\n".repeat(PADDING_LINES) + manifest
}

#[test]
fn each_copy_has_its_own_findings() {
    let (old, new) = (large(&old_source("one")), large(&new_source("one")));
    let workspace = Workspace::with(&[("a.yaml", &old), ("b.yaml", &old), ("c.yaml", &new), ("d.md", &old)]);
    let line: usize = PADDING_LINES + 1;
    assert_eq!(
        places(&workspace.audit(&words("--no-build --current 2.7"))),
        ["api-removed a.yaml", "api-removed b.yaml", "stale-reference d.md"].map(|place| format!("{place}:{line}"))
    );
}

#[test]
fn fix_changes_only_the_copies_that_it_is_given() {
    let (old, new) = (large(&old_source("one")), large(&new_source("one")));
    let workspace = Workspace::with(&[("east/a.yaml", &old), ("west/a.yaml", &old), ("west/b.yaml", &old)]);
    assert_eq!(workspace.run(&words("fix west --no-build --current 2.7")).code, 0);
    let texts: [String; 3] = ["east/a.yaml", "west/a.yaml", "west/b.yaml"].map(|name| workspace.read(name));
    assert!(texts == [old, new.clone(), new]);
}
