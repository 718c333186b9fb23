//! Users' text as one word of a command.

/// Quoted only if it needs to be.
pub fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,@+".contains(letter);
    // zsh replaces a word that starts with `=`.
    if !word.is_empty() && word.chars().all(is_plain) && !word.starts_with('=') {
        return word.to_owned();
    }
    // Reports spell out what would act on a terminal or on a CI runner, which inside plain quotes is another word.
    let is_visible = |letter: char| letter == ' ' || letter.is_ascii_graphic() || letter.is_alphanumeric();
    if word.chars().all(is_visible) && !word.contains("##[") && !word.contains('`') {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    let escaped = word.bytes().map(|byte| match char::from(byte) {
        letter if is_plain(letter) || letter == ' ' => letter.to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("$'{}'", escaped.collect::<String>())
}

/// A file's name that no program takes for an option. A lone `-` stays standard input.
pub fn path(name: &str) -> String {
    if name.starts_with('-') && name != "-" { quote(&format!("./{name}")) } else { quote(name) }
}

/// An option with its value, after a space.
pub fn flag(name: &str, value: &str) -> String {
    format!(" {name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(value))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20))]

        #[test]
        fn bash_reads_every_word_back(words in prop::collection::vec("([ -~\n\t\x1bé\u{202e}]|##\\[|\\$\\(id\\)){0,8}", 1..40)) {
            let quoted: Vec<String> = words.iter().map(|word| quote(word)).collect();
            let is_inert = |word: &String| !word.contains(['\n', '\x1b', '\u{202e}', '`']) && !word.contains("##[");
            prop_assert!(quoted.iter().all(is_inert));
            let script = format!("printf '%s\\0' {}", quoted.join(" "));
            let printed = std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), words.join("\0") + "\0");
        }
    }

    #[test]
    fn a_leading_dash_makes_no_option() {
        assert_eq!((path("-rf").as_str(), path("-").as_str()), ("./-rf", "-"));
        assert_eq!(flag("--context", "--all"), " --context=--all");
    }
}
