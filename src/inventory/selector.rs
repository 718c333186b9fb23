//! How kustomize and Flux match the parts of a selector.

use std::sync::LazyLock;

use regex::Regex;

/// One requirement of a label selector, up to its comma.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[^\s!=<>(),]";
    Regex::new(&format!(r"\s*(!?)\s*({word}+)\s*(?:(==?|!=|<|>)\s*({word}*)|(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)"))
        .expect("a valid pattern")
});

/// A part of a kustomize selector: a regular expression anchored at both ends. Empty matches all.
pub fn selector_matches(pattern: &str) -> impl Fn(&str) -> bool {
    let is_regex = pattern.contains(['*', '+', '?', '(', '[', '|', '\\', '^', '$']);
    let regex = is_regex.then(|| Regex::new(&format!("^(?:{pattern})$")).ok()).flatten();
    move |value| pattern.is_empty() || pattern == value || regex.as_ref().is_some_and(|regex| regex.is_match(value))
}

/// Whether a label selector holds, given the value of each label.
pub fn is_selected<'l>(selector: &str, label: impl Fn(&str) -> Option<&'l str>) -> bool {
    selector.is_empty()
        || REQUIREMENT.captures_iter(selector).all(|parts| {
            let part =
                |first: usize, second: usize| parts.get(first).or(parts.get(second)).map_or("", |it| it.as_str());
            let (actual, operand) = (label(&parts[2]), part(4, 6));
            let is_listed: bool = operand.split(',').any(|value| Some(value.trim()) == actual);
            let numbers = actual.and_then(|actual| actual.parse::<i64>().ok()).zip(operand.parse::<i64>().ok());
            match part(3, 5) {
                "" => actual.is_some() == parts[1].is_empty(),
                "!=" | "notin" => !is_listed,
                "<" => numbers.is_some_and(|(actual, bound)| actual < bound),
                ">" => numbers.is_some_and(|(actual, bound)| actual > bound),
                _ => is_listed,
            }
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_have_every_operator() {
        let labels = json!({"a": "1", "example.com/b": "x"});
        for selector in ["", "a", "!c", "a=1,example.com/b==x", "a!=2", "c!=2", "a in (1, 2), a", "c notin (x)", "a>0"]
        {
            assert!(is_selected(selector, |key| labels[key].as_str()), "{selector}");
        }
        for selector in ["c", "!a", "a=1,c=", "a!=1", "a in (2,3)", "a notin (1)", "a<1"] {
            assert!(!is_selected(selector, |key| labels[key].as_str()), "{selector}");
        }
    }
}
