//! Suggestions for a misspelt word.

/// The candidate that `word` is likely a misspelling of.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let word = word.get(..100).unwrap_or(word).to_lowercase();
    let distances =
        candidates.map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate));
    distances.filter(|(distance, _)| *distance <= word.len().div_ceil(4)).min().map(|(_, candidate)| candidate)
}
