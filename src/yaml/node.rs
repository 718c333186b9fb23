//! The one tree type for manifests in files and objects in a cluster.

use compact_str::CompactString;
use serde_json::Number;
use smallvec::SmallVec;

use super::key::Key;
use super::path::{Path, Step};
use super::span::{Span, Style, StyledSpan};
use super::unknown::is_unknown_text;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(CompactString),
    /// A string that holds YAML itself, such as an inline patch.
    Embedded(Box<Embedded>),
    Sequence(Box<[Node]>),
    Mapping(Box<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Embedded {
    pub text: CompactString,
    pub roots: Box<[Node]>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Key,
    pub key_span: Span,
    pub value: Node,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub value: Value,
    written: StyledSpan,
}

static NULL: Node = Node { value: Value::Null, written: StyledSpan::NOWHERE };

impl Node {
    pub fn new(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn written(value: Value, span: Span, style: Style) -> Self {
        Self { value, written: StyledSpan::new(span, style) }
    }

    pub fn span(&self) -> Span {
        self.written.span()
    }

    pub fn style(&self) -> Style {
        self.written.style()
    }

    pub fn move_to(&mut self, span: Span) {
        self.written = StyledSpan::new(span, self.style());
    }

    pub fn absent() -> &'static Self {
        &NULL
    }

    pub fn string(text: &str) -> Self {
        Self::new(Value::String(text.into()))
    }

    pub fn mapping<'k>(entries: impl IntoIterator<Item = (&'k str, Node)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| Entry::new(key, value));
        Self::new(Value::Mapping(entries.collect()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_mapping(&self) -> bool {
        matches!(self.value, Value::Mapping(_))
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self.value, Value::Sequence(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            Value::Embedded(embedded) => Some(&embedded.text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Value::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match &self.value {
            Value::Number(number) => number.as_i64(),
            _ => None,
        }
    }

    /// The entries of a mapping; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Mapping(entries) => entries,
            _ => &[],
        }
    }

    /// Lets `edit` add and remove the entries of a mapping. None for anything else.
    pub fn edit_entries<T>(&mut self, edit: impl FnOnce(&mut Vec<Entry>) -> T) -> Option<T> {
        if let Value::Mapping(entries) = &mut self.value { Some(resize(entries, edit)) } else { None }
    }

    /// As [`Self::edit_entries`], for a sequence.
    pub fn edit_items<T>(&mut self, edit: impl FnOnce(&mut Vec<Node>) -> T) -> Option<T> {
        if let Value::Sequence(items) = &mut self.value { Some(resize(items, edit)) } else { None }
    }

    /// The items of a sequence; none for anything else.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Sequence(items) => items,
            _ => &[],
        }
    }

    /// The documents inside a string that holds YAML; none for anything else.
    pub fn embedded(&self) -> &[Node] {
        match &self.value {
            Value::Embedded(embedded) => &embedded.roots,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The node at a dotted path such as `spec.chart.spec`.
    pub fn lookup(&self, dotted: &str) -> Option<&Node> {
        // Rules call this for every object, and splitting bytes is much quicker than splitting characters.
        dotted.as_bytes().split(|byte| *byte == b'.').try_fold(self, Self::get_bytes)
    }

    fn get_bytes(&self, key: &[u8]) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key.as_bytes() == key).map(|entry| &entry.value)
    }

    /// As [`Self::lookup`], with null for what is absent.
    pub fn at(&self, dotted: &str) -> &Node {
        self.lookup(dotted).unwrap_or(&NULL)
    }

    pub fn str_at(&self, dotted: &str) -> Option<&str> {
        self.at(dotted).as_str()
    }

    pub fn child(&self, step: &Step) -> Option<&Node> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.items().get(*index),
            Step::Embedded(index) => self.embedded().get(*index),
        }
    }

    pub fn find(&self, steps: &[Step]) -> Option<&Node> {
        steps.iter().try_fold(self, Node::child)
    }

    /// Every child with the step that leads to it.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Node)> {
        let entries = self.entries().iter().map(|entry| (entry.step(), &entry.value));
        let items = self.items().iter().enumerate().map(|(index, item)| (Step::Index(index), item));
        let embedded = self.embedded().iter().enumerate();
        entries.chain(items).chain(embedded.map(|(index, root)| (Step::Embedded(index), root)))
    }

    /// Calls `visit` for each node that a pattern such as `spec.postRenderers[].kustomize` names, with its position
    /// in each list on the way.
    pub fn each<'n>(&'n self, pattern: &str, visit: &mut impl FnMut(&'n Node, &[usize])) {
        fn walk<'n>(
            mut node: &'n Node,
            mut pattern: &[u8],
            positions: &mut SmallVec<[usize; 4]>,
            visit: &mut impl FnMut(&'n Node, &[usize]),
        ) -> Option<()> {
            // Most objects lack most fields, so no more of the pattern is read than they have.
            while !pattern.is_empty() {
                let end: usize = pattern.iter().position(|byte| matches!(byte, b'.' | b'[')).unwrap_or(pattern.len());
                node = node.get_bytes(&pattern[..end])?;
                if pattern.get(end) == Some(&b'[') {
                    for (index, item) in node.items().iter().enumerate() {
                        positions.push(index);
                        walk(item, pattern.get(end + "[].".len()..).unwrap_or_default(), positions, visit);
                        positions.pop();
                    }
                    return Some(());
                }
                pattern = pattern.get(end + 1..).unwrap_or_default();
            }
            visit(node, positions);
            Some(())
        }
        walk(self, pattern.as_bytes(), &mut SmallVec::new(), visit);
    }

    /// The nodes that a pattern names, as in [`Self::each`], with their paths.
    pub fn select(&self, pattern: &str) -> Vec<(Path, &Node)> {
        let mut found: Vec<(Path, &Node)> = Vec::new();
        self.each(pattern, &mut |node, positions| {
            let (mut path, mut positions) = (Path::default(), positions.iter());
            for part in pattern.split('.').filter(|part| !part.is_empty()) {
                let list = part.strip_suffix("[]");
                path.0.push(Step::Key(list.unwrap_or(part).into()));
                path.0.extend(list.and_then(|_| positions.next()).map(|index| Step::Index(*index)));
            }
            found.push((path, node));
        });
        found
    }

    /// Whether, in a strategic-merge patch, it replaces or deletes what the base has instead of merging with it.
    pub fn wipes_base(&self) -> bool {
        self.is_null() || self.get("$patch").is_some_and(|directive| directive.as_str() != Some("merge"))
    }

    /// Whether the value is decided later: by a template, a Flux variable or SOPS.
    pub fn is_unknown(&self) -> bool {
        self.as_str().is_some_and(is_unknown_text)
    }

    /// Whether both hold the same data, whatever the style and the order of keys.
    pub fn same_data(&self, other: &Node) -> bool {
        let same_nodes = |left: &[Node], right: &[Node]| {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.same_data(b))
        };
        match (&self.value, &other.value) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (Value::Number(left), Value::Number(right)) => left == right || left.as_f64() == right.as_f64(),
            (Value::Embedded(left), Value::Embedded(right)) => same_nodes(&left.roots, &right.roots),
            (Value::Sequence(left), Value::Sequence(right)) => same_nodes(left, right),
            (Value::Mapping(left), Value::Mapping(right)) => {
                let agree = |a: &Entry, b: &Entry| a.key == b.key && a.value.same_data(&b.value);
                // Trying the same position first keeps large mappings linear.
                left.len() == right.len()
                    && left
                        .iter()
                        .zip(right)
                        .all(|(a, b)| agree(a, b) || right.iter().any(|c| !std::ptr::eq(b, c) && agree(a, c)))
            }
            _ => self.as_str().is_some_and(|text| Some(text) == other.as_str()),
        }
    }
}

fn resize<I, T>(slice: &mut Box<[I]>, edit: impl FnOnce(&mut Vec<I>) -> T) -> T {
    let mut list: Vec<I> = std::mem::take(slice).into();
    let result: T = edit(&mut list);
    *slice = list.into();
    result
}

impl Entry {
    pub fn new(key: &str, value: Node) -> Self {
        Self { key: key.into(), key_span: Span::default(), value }
    }

    /// The step from its mapping to its value.
    pub fn step(&self) -> Step {
        Step::Key(self.key.as_str().into())
    }
}
