//! Drift, grouped by object.

use crate::finding::Finding;
use crate::report::Presentation;

/// `findings` are those with `drift` and no place in a file.
pub fn render(findings: &[&Finding], presentation: &Presentation) -> String {
    findings.iter().map(|finding| super::paragraph(&[finding], None, presentation)).collect()
}
