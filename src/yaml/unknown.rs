//! Text that stands for a value which is not known here.

/// Stands for a secret that was read and taken out.
pub const WITHHELD: &str = "<<withheld>>";
/// Opens what stands for a variable's value. It is a plain word, so that the YAML around it still parses.
const UNRESOLVED: &str = "FLUXAUDIT_UNKNOWN_VALUE_";
const UNRESOLVED_END: &str = "_FLUXAUDIT";

/// Why a value is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// A template's action writes it.
    Template,
    /// A `${variable}` that nothing has substituted yet.
    Variable,
    /// It was substituted from a variable whose value nobody gave.
    Unresolved,
    /// SOPS holds it.
    Encrypted,
    /// It is a secret of a cluster, or has one in it.
    Withheld,
}

impl Unknown {
    const ALL: [Unknown; 5] =
        [Unknown::Template, Unknown::Variable, Unknown::Unresolved, Unknown::Encrypted, Unknown::Withheld];

    pub fn is_in(self, text: &str) -> bool {
        match self {
            Unknown::Template => ["{{", "{%", "%{", "<< "].iter().any(|open| text.contains(open)),
            Unknown::Variable => text.contains("${"),
            Unknown::Unresolved => text.contains(UNRESOLVED),
            Unknown::Encrypted => text.starts_with("ENC["),
            Unknown::Withheld => text.contains("<<"),
        }
    }

    /// Whether it is still unknown once an object is built and substituted. Any other is then plain text.
    pub fn outlasts_build(text: &str) -> bool {
        [Unknown::Unresolved, Unknown::Encrypted, Unknown::Withheld].iter().any(|kind| kind.is_in(text))
    }

    /// What stands for the value of a variable. Two uses of one variable are equal.
    pub fn value_of(variable: &str) -> String {
        format!("{UNRESOLVED}{variable}{UNRESOLVED_END}")
    }

    /// Whether `text` is one unresolved value and no more, so that even its type is unknown.
    pub fn is_one_value(text: &str) -> bool {
        let rest = text.strip_prefix(UNRESOLVED).and_then(|rest| rest.split_once(UNRESOLVED_END));
        rest.is_some_and(|(_, after)| after.is_empty())
    }

    /// `text` with `${name}` back in the place of each unresolved value.
    pub fn as_variables(text: &str) -> String {
        let mut parts = text.split(UNRESOLVED);
        let start: String = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |shown, part| shown + "${" + &part.replacen(UNRESOLVED_END, "}", 1))
    }
}

/// For text as it is written in a file.
pub fn is_unknown_text(text: &str) -> bool {
    // Each sign has one of these, and most texts have none.
    text.bytes().any(|byte| matches!(byte, b'{' | b'<' | b'[' | b'_'))
        && Unknown::ALL.iter().any(|kind| kind.is_in(text))
}
