//! Each rule's page: the one text behind `explain`, the rule reference and SARIF.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

static PAGES: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/rules/pages");

#[derive(Clone, Copy, Debug)]
pub struct RulePage {
    pub id: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// Markdown, with second-level headings.
    pub body: &'static str,
}

/// Every rule, by id.
pub fn rule_pages() -> &'static [RulePage] {
    static SORTED: LazyLock<Vec<RulePage>> = LazyLock::new(read_pages);
    &SORTED
}

fn read_pages() -> Vec<RulePage> {
    let pages = PAGES.files().filter_map(|file| {
        let (summary, body) = file.contents_utf8()?.split_once('\n')?;
        Some(RulePage { id: file.path().file_stem()?.to_str()?, summary: summary.trim(), body: body.trim() })
    });
    let mut pages: Vec<RulePage> = pages.collect();
    pages.sort_by_key(|page| page.id);
    pages
}

/// The page of a rule, or an error that suggests the nearest id.
pub fn rule_page(id: &str) -> anyhow::Result<RulePage> {
    let pages = rule_pages();
    pages.iter().find(|page| page.id == id).copied().ok_or_else(|| {
        let suggestion = nearest(id, pages.iter().map(|page| page.id)).map(|near| format!(" (did you mean `{near}`?)"));
        anyhow::anyhow!("there is no rule `{id}`{}; `fluxaudit rules` lists them", suggestion.unwrap_or_default())
    })
}

/// The candidate that `word` is likely a misspelling of.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let word = word.get(..100).unwrap_or(word).to_lowercase();
    let distances =
        candidates.map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate));
    distances.filter(|(distance, _)| *distance <= word.len().div_ceil(4)).min().map(|(_, candidate)| candidate)
}
