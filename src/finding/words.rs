//! Small pieces of the wording of findings and reports.

/// One word for a POSIX shell, quoted only if it needs to be.
pub fn shell_word(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:=,@+".contains(letter));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// `a`, `a and b`, `a, b and c`, or past `limit` items `a, b and 5 more`.
pub fn listed<T: AsRef<str>>(items: &[T], limit: usize) -> String {
    let mut words: Vec<String> = items.iter().take(limit).map(|item| item.as_ref().to_owned()).collect();
    words.extend((items.len() > limit).then(|| format!("{} more", items.len() - limit)));
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
