//! Text to a node tree with byte spans, and edits back to text.

mod block;
mod booleans;
mod builder;
mod data;
mod document;
mod edit;
mod encoding;
#[cfg(test)]
mod fuzz;
mod json;
mod key;
mod lines;
mod node;
mod path;

mod scalar;
mod span;
mod splice;
pub mod template;
mod unknown;

pub use booleans::{old_boolean, read_old_booleans};
pub use builder::comments;
pub use data::{from_data_file, to_manifest};
pub use document::{Document, parse, parse_lasting_manifests, parse_manifests};
pub use edit::Operation;
pub use encoding::Encoding;
pub use lines::{Lines, Position};
pub use node::{Entry, Node, Value};
pub use path::{Path, Step, pointer_to, split_pointer};
pub use span::{Span, Style};
pub use unknown::{Unknown, WITHHELD, is_unknown_text};

pub use splice::{splice, splice_item, swapped_word};
