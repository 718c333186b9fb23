//! The parts of a file that a report may not quote.

use super::{SourceFile, split_user};
use crate::yaml::{Node, Span};

impl SourceFile {
    /// Whether `span` touches Secret data or Helm values, of which a report shows only the offending token.
    pub fn is_confidential(&self, span: Span) -> bool {
        fn touches(node: &Node, span: Span) -> bool {
            const ANYWHERE: [&str; 6] = ["values", "variables", "stringData", "literals", "substitute", "address"];
            let overlaps = |node: &Node| node.span().start <= span.end && span.start <= node.span().end;
            let is_secret = node.str_at("kind") == Some("Secret");
            node.children().filter(|(_, child)| overlaps(child)).any(|(step, child)| {
                step.as_key().is_some_and(|key| ANYWHERE.contains(&key) || (is_secret && key == "data"))
                    || touches(child, span)
            })
        }
        let urls = self.text.get(span.range()).unwrap_or_default().split("://").skip(1);
        let has_credentials = urls.filter_map(|url| split_user(url).0).any(|user| user != "git");
        let in_secret = self.document_at(span.start).is_some_and(|document| match &document.root {
            Ok(root) => touches(root, span),
            Err(_) => self.text[document.span.range()].contains("Secret"),
        });
        has_credentials || in_secret || self.file_name().contains("values")
    }
}
