//! The grammar of `${...}`.

use std::ops::Range;

const MAX_NESTING: usize = 64;

/// Text that Flux cannot substitute in, which fails the whole reconcile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct SyntaxError {
    /// Where the offending `${` stands.
    pub offset: usize,
    pub cause: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Start,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Value,
    Default,
    Length,
    Case {
        upper: bool,
        all: bool,
    },
    /// `^,` or `,^`, which Flux accepts and ignores.
    MixedCase,
    Substring,
    Strip {
        side: Side,
        longest: bool,
    },
    Replace {
        all: bool,
    },
    ReplaceAt(Side),
}

#[derive(Debug)]
pub enum Part<'t> {
    Text(String),
    Expression(Expression<'t>),
}

#[derive(Debug)]
pub struct Expression<'t> {
    pub name: &'t str,
    pub operator: Operator,
    pub arguments: Vec<Part<'t>>,
    pub range: Range<usize>,
}

/// The pairs whose first character is dropped.
type Escapes = &'static [&'static str];
const IN_TEXT: Escapes = &["$$"];
const IN_REPLACEMENT: Escapes = &["$$", "\\/", "\\\\"];

const OPERATORS: [(&str, Operator); 20] = [
    (":=", Operator::Default),
    (":-", Operator::Default),
    (":?", Operator::Default),
    (":+", Operator::Default),
    ("=", Operator::Default),
    (":", Operator::Substring),
    ("^^", Operator::Case { upper: true, all: true }),
    (",,", Operator::Case { upper: false, all: true }),
    ("^,", Operator::MixedCase),
    (",^", Operator::MixedCase),
    ("^", Operator::Case { upper: true, all: false }),
    (",", Operator::Case { upper: false, all: false }),
    ("##", Operator::Strip { side: Side::Start, longest: true }),
    ("#", Operator::Strip { side: Side::Start, longest: false }),
    ("%%", Operator::Strip { side: Side::End, longest: true }),
    ("%", Operator::Strip { side: Side::End, longest: false }),
    ("//", Operator::Replace { all: true }),
    ("/#", Operator::ReplaceAt(Side::Start)),
    ("/%", Operator::ReplaceAt(Side::End)),
    ("/", Operator::Replace { all: false }),
];

pub fn parse(text: &str) -> Result<Vec<Part<'_>>, SyntaxError> {
    let mut parser = Parser { text, at: 0, open: Vec::new() };
    let mut parts: Vec<Part<'_>> = Vec::new();
    while !parser.rest().is_empty() {
        parts.push(parser.part(&[], IN_TEXT)?);
    }
    Ok(parts)
}

struct Parser<'t> {
    text: &'t str,
    at: usize,
    /// The offsets of the expressions that are not closed yet.
    open: Vec<usize>,
}

impl<'t> Parser<'t> {
    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    fn eat(&mut self, token: &str) -> bool {
        let found: bool = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, accept: impl Fn(char) -> bool) -> &'t str {
        let rest: &str = self.rest();
        let run: &str = &rest[..rest.find(|character: char| !accept(character)).unwrap_or(rest.len())];
        self.at += run.len();
        run
    }

    /// Text in which no escape or expression starts, up to one of `stops`.
    fn ordinary_text(&mut self, stops: &[char]) -> &'t str {
        let rest: &str = self.rest();
        let mut run: &str = &rest[..memchr::memchr2(b'$', b'\\', rest.as_bytes()).unwrap_or(rest.len())];
        for stop in stops {
            run = run.split(*stop).next().unwrap_or(run);
        }
        self.at += run.len();
        run
    }

    fn error(&self, cause: &'static str) -> SyntaxError {
        SyntaxError { offset: self.open.last().copied().unwrap_or(self.at), cause }
    }

    /// One expression, or text up to the next expression or one of `stops`.
    fn part(&mut self, stops: &[char], escapes: Escapes) -> Result<Part<'t>, SyntaxError> {
        if self.rest().starts_with("${") {
            return self.expression().map(Part::Expression);
        }
        let mut text = String::new();
        while let Some(character) = self.rest().chars().next() {
            if let Some(pair) = escapes.iter().find(|pair| self.rest().starts_with(**pair)) {
                text.push_str(&pair[1..]);
                self.at += pair.len();
            } else if self.rest().starts_with("${") || stops.contains(&character) {
                break;
            } else {
                text.push(character);
                self.at += character.len_utf8();
                text.push_str(self.ordinary_text(stops));
            }
        }
        if text.is_empty() { Err(self.error("an argument is missing")) } else { Ok(Part::Text(text)) }
    }

    fn expression(&mut self) -> Result<Expression<'t>, SyntaxError> {
        let start: usize = self.at;
        self.open.push(start);
        if self.open.len() > MAX_NESTING {
            return Err(self.error("expressions nest too deeply"));
        }
        self.eat("${");
        let is_length: bool = self.eat("#");
        let name: &str = self.eat_while(|character| character.is_alphanumeric() || character == '_');
        if name.is_empty() {
            return Err(self.error("unable to parse variable name"));
        }
        let operator: Operator = match is_length {
            true => Operator::Length,
            false => OPERATORS.iter().find(|(token, _)| self.eat(token)).map_or(Operator::Value, |found| found.1),
        };
        let arguments: Vec<Part<'t>> = self.arguments(operator)?;
        if !self.eat("}") {
            return Err(self.error("missing closing brace"));
        }
        self.open.pop();
        Ok(Expression { name, operator, arguments, range: start..self.at })
    }

    fn arguments(&mut self, operator: Operator) -> Result<Vec<Part<'t>>, SyntaxError> {
        let mut arguments: Vec<Part<'t>> = Vec::new();
        match operator {
            Operator::Value | Operator::Length | Operator::Case { .. } | Operator::MixedCase => {}
            Operator::Default => {
                while !self.rest().is_empty() && !self.rest().starts_with('}') {
                    arguments.push(self.part(&['}'], &[])?);
                }
            }
            Operator::Substring => {
                arguments.push(self.part(&[':', '}'], &[])?);
                if !self.eat_while(|character| character == ':').is_empty() {
                    arguments.push(self.part(&['}'], &[])?);
                }
            }
            Operator::Strip { .. } => arguments.push(self.part(&['}'], &[])?),
            Operator::Replace { .. } | Operator::ReplaceAt(_) => {
                arguments.push(self.part(&['/'], IN_REPLACEMENT)?);
                if self.eat_while(|character| character == '/').is_empty() {
                    return Err(self.error("a replacement needs its second slash"));
                }
                if !self.rest().starts_with('}') {
                    arguments.push(self.part(&['}'], IN_REPLACEMENT)?);
                }
            }
        }
        Ok(arguments)
    }
}
