//! Small pieces of the wording of findings and reports.

/// `a`, `a and b`, `a, b and c`, or past `limit` items `a, b and 5 more`.
pub fn listed<T: AsRef<str>>(items: &[T], limit: usize) -> String {
    let mut words: Vec<String> = items.iter().take(limit).map(|item| item.as_ref().to_owned()).collect();
    words.extend((items.len() > limit).then(|| format!("{} more", items.len() - limit)));
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}

/// A clause as a sentence. A first word that may be a name, such as `kubectl-edit`, keeps its case.
pub fn sentence(clause: &str) -> String {
    const NAMES: [&str; 6] = ["flux", "fluxaudit", "kubectl", "kustomize", "helm", "managedFields"];
    let clause: &str = clause.trim_end_matches('.');
    let word: &str = clause.split([' ', ',']).next().unwrap_or_default();
    let is_ordinary: bool = word.bytes().all(|letter| letter.is_ascii_lowercase()) && !NAMES.contains(&word);
    let (first, rest) = clause.split_at(usize::from(is_ordinary && !word.is_empty()));
    format!("{}{rest}.", first.to_ascii_uppercase())
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
