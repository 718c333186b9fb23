//! Flux's `${variable}` substitution, which differs from a shell's in many details.

mod operators;
mod parse;

use std::ops::Range;

use semver::Version;

pub use parse::SyntaxError;
use parse::{Expression, Operator, Part};

use crate::yaml::Unknown;

/// Which forms fail on a variable that is not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Off,
    /// Only `${v}`.
    PlainForm,
    /// Every form that gives no default.
    AllForms,
}

impl Strictness {
    /// `gate` is the controller's `StrictPostBuildSubstitutions`, where its arguments set it.
    pub fn of(release: &Version, gate: Option<bool>) -> Self {
        match ((release.major, release.minor), gate) {
            (minor, None | Some(true)) if minor >= (2, 9) => Strictness::AllForms,
            (minor, Some(true)) if minor >= (2, 3) => Strictness::PlainForm,
            _ => Strictness::Off,
        }
    }

    fn needs(self, operator: Operator) -> bool {
        match self {
            Strictness::Off => false,
            Strictness::PlainForm => operator == Operator::Value,
            Strictness::AllForms => operator != Operator::Default,
        }
    }
}

/// A use of a variable that fails when the variable is not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Required<'t> {
    pub name: &'t str,
    /// From `${` to `}`.
    pub range: Range<usize>,
}

/// Every use in `text` that `strictness` refuses for an unset variable, nested ones included.
pub fn required(text: &str, strictness: Strictness) -> Result<Vec<Required<'_>>, SyntaxError> {
    fn collect<'t>(parts: &[Part<'t>], strictness: Strictness, found: &mut Vec<Required<'t>>) {
        for part in parts {
            let Part::Expression(expression) = part else { continue };
            if strictness.needs(expression.operator) {
                found.push(Required { name: expression.name, range: expression.range.clone() });
            }
            collect(&expression.arguments, strictness, found);
        }
    }
    let mut found: Vec<Required<'_>> = Vec::new();
    collect(&parse::parse(text)?, strictness, &mut found);
    Ok(found)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable<'v> {
    Set(&'v str),
    Unset,
    /// It may be set, to a value that could not be read.
    Unknown,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Expansion {
    pub text: String,
    /// The pieces of `text` that were made from a variable's value. No report may show them.
    pub inserted: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpandError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("the variable `{0}` is not set, which strict mode refuses")]
    NotSet(String),
}

impl ExpandError {
    /// Enough of `text` to find the place by.
    pub fn offending<'t>(&self, text: &'t str) -> Option<&'t str> {
        let ExpandError::Syntax(error) = self else { return None };
        let rest: &str = text.get(error.offset..)?;
        let end: usize = rest.find(['}', ' ', '\n', '"', '\'', '\\']).unwrap_or(rest.len());
        rest.get(..end + usize::from(rest[end..].starts_with('}')))
    }
}

/// Substitutes in one pass. Whatever depends on an unknown variable becomes [`Unknown::Unresolved`].
pub fn expand<'v>(
    text: &str,
    strictness: Strictness,
    lookup: &dyn Fn(&str) -> Variable<'v>,
) -> Result<Expansion, ExpandError> {
    let mut expander = Expander { strictness, lookup, inserted: Vec::new() };
    let text: String = expander.parts(&parse::parse(text)?)?.concat();
    Ok(Expansion { text, inserted: expander.inserted })
}

struct Expander<'l, 'v> {
    strictness: Strictness,
    lookup: &'l dyn Fn(&str) -> Variable<'v>,
    inserted: Vec<String>,
}

impl Expander<'_, '_> {
    fn parts(&mut self, parts: &[Part<'_>]) -> Result<Vec<String>, ExpandError> {
        let expand = |part: &Part<'_>| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Expression(expression) => self.expression(expression),
        };
        parts.iter().map(expand).collect()
    }

    fn expression(&mut self, expression: &Expression<'_>) -> Result<String, ExpandError> {
        let arguments: Vec<String> = self.parts(&expression.arguments)?;
        let value: &str = match (self.lookup)(expression.name) {
            Variable::Set(value) => value,
            Variable::Unknown => return Ok(Unknown::value_of(expression.name)),
            Variable::Unset if self.strictness.needs(expression.operator) => {
                return Err(ExpandError::NotSet(expression.name.to_owned()));
            }
            Variable::Unset => "",
        };
        if expression.operator != Operator::Default
            && arguments.iter().any(|argument| Unknown::Unresolved.is_in(argument))
        {
            return Ok(Unknown::value_of(expression.name));
        }
        let result: String = operators::apply(expression.operator, value, &arguments);
        if !value.is_empty() && !result.is_empty() {
            self.inserted.push(result.clone());
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn lookup(name: &str) -> Variable<'static> {
        match name {
            "v" => Variable::Set("héllo.a.b"),
            "secret" => Variable::Unknown,
            _ => Variable::Unset,
        }
    }

    fn names(text: &str, strictness: Strictness) -> Vec<&str> {
        required(text, strictness).unwrap().into_iter().map(|found| &text[found.range]).collect()
    }

    #[test]
    fn strict_mode_needs_every_form_without_a_default() {
        let text = "é $A $${B} ${C} ${D:=x} ${E^^} ${F:-${G}} $$${H}";
        assert_eq!(names(text, Strictness::AllForms), ["${C}", "${E^^}", "${G}", "${H}"]);
        assert_eq!(names(text, Strictness::PlainForm), ["${C}", "${G}", "${H}"]);
        assert!(names(text, Strictness::Off).is_empty());
    }

    #[test]
    fn strictness_follows_the_release() {
        let of = |minor: u64, gate: Option<bool>| Strictness::of(&Version::new(2, minor, 0), gate);
        assert_eq!([of(2, Some(true)), of(8, None), of(9, Some(false))], [Strictness::Off; 3]);
        assert_eq!([of(3, Some(true)), of(9, None)], [Strictness::PlainForm, Strictness::AllForms]);
    }

    #[test]
    fn an_unknown_variable_is_never_empty_nor_its_default() {
        let expansion = expand("${secret:=d} ${v/a/${secret}} ${v:=${secret}}", Strictness::AllForms, &lookup).unwrap();
        assert_eq!(Unknown::as_variables(&expansion.text), "${secret} ${v} héllo.a.b");
    }

    #[test]
    fn transformed_values_are_remembered_and_defaults_are_not() {
        assert_eq!(expand("${v^^} ${none:=d}", Strictness::Off, &lookup).unwrap().inserted, ["HÉLLO.A.B"]);
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert!(required(&"${a:=".repeat(100_000), Strictness::AllForms).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn listing_and_expanding_agree_on_any_text(text in r"(\$\{[vx]?|[}$:=#%/^,*?\[\]\\é1-]){0,16}") {
            let expanded = expand(&text, Strictness::AllForms, &lookup);
            match required(&text, Strictness::AllForms) {
                Err(error) => prop_assert!(text[error.offset..].starts_with("${") && expanded.is_err(), "{}", error),
                Ok(found) => {
                    prop_assert!(found.iter().all(|used| text[used.range.clone()].ends_with('}')), "unclosed");
                    prop_assert_eq!(expanded.is_ok(), found.iter().all(|used| used.name == "v"));
                }
            }
        }
    }
}
