//! Why an edit may not be made, however sound it is.

use crate::finding::{Change, Edit};
use crate::inventory::{Repository, SourceFile};
use crate::yaml::Encoding;

pub fn obstacle(edit: &Edit, repository: &Repository) -> Option<String> {
    let file = repository.file(edit.file);
    let name = &file.name;
    if !file.in_scope {
        Some(format!("{name} must change with it, and is outside the paths given"))
    } else if matches!(file.encoding, Encoding::Invalid { .. }) {
        Some(format!("{name} is not valid Unicode, so it cannot be written back"))
    } else if breaks_mac(file, &edit.change) {
        Some(format!(
            "{name} is encrypted, and an edit would break its MAC: make it with `sops edit {}`",
            crate::shell::path(name)
        ))
    } else {
        None
    }
}

/// One MAC covers every value of every document in the file, encrypted or not, unless it says otherwise.
fn breaks_mac(file: &SourceFile, change: &Change) -> bool {
    let Some(root) = file.encrypted_root() else { return false };
    let only_sets_plain_text = match change {
        Change::Text { .. } => true,
        Change::Node { operation, .. } => {
            matches!(operation, crate::yaml::Operation::Set { path, .. } if path.len() == 1)
        }
    };
    !(root.at("sops.mac_only_encrypted").as_bool() == Some(true) && only_sets_plain_text)
}
