//! Changes to a document, named by path, and what each means for the data.

use super::node::Node;
use super::path::Path;

#[derive(Clone, Debug)]
pub enum Operation {
    /// Replaces the value at `path`, or adds it together with any missing parents.
    Set { path: Path, value: Node },
    /// Removes a mapping's entry or a sequence's item.
    Remove { path: Path },
    /// Moves a value with its comments. A `to` that ends in an index inserts there.
    Move { from: Path, to: Path },
    /// Moves the items of one list into another beside it, which is created if need be.
    Merge { from: Path, to: Path, in_front: bool },
    /// Turns a value into a string that holds its YAML, optionally as the only entry `under` a key.
    Embed { path: Path, under: Option<&'static str> },
}
