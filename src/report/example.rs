//! A field before and after its migration, made by running the migration itself.

use crate::catalog::FieldMigration;
use crate::rules::rewrite_operations;
use crate::yaml::{self, Node, Path, Value};

/// Both on one line, to fit a table's cell. The second is empty if the field is only deleted.
pub fn before_and_after(row: &FieldMigration) -> Option<(String, String)> {
    let parse = |text: &str| yaml::parse(text).into_iter().next()?.root.ok();
    let before = parse(row.example.as_deref()?)?;
    let after = match &row.manual {
        Some(text) => parse(text)?,
        None => {
            let mut after = before.clone();
            let operations = rewrite_operations(row, &before, &Path::default().key(row.name())).ok()?;
            operations.iter().try_for_each(|operation| operation.apply(&mut after))?;
            after
        }
    };
    Some((entries(&before), entries(&after)))
}

fn entries(mapping: &Node) -> String {
    mapping
        .entries()
        .iter()
        .map(|entry| format!("{}: {}", entry.key, flow(&entry.value)))
        .collect::<Vec<String>>()
        .join(", ")
}

fn flow(node: &Node) -> String {
    match &node.value {
        Value::Mapping(_) => format!("{{{}}}", entries(node)),
        Value::Sequence(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<String>>().join(", ")),
        Value::Embedded(embedded) => format!(
            "'{}'",
            embedded.roots.iter().filter_map(|root| serde_json::to_string(root).ok()).collect::<String>()
        ),
        Value::String(text) => text.to_string(),
        _ => serde_json::to_string(node).unwrap_or_default(),
    }
}
