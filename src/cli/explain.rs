//! `fluxaudit explain` and `fluxaudit rules`.

use anyhow::Result;

use super::{Exit, print};
use crate::catalog::{RulePage, rule_page, rule_pages};

#[derive(clap::Args, Debug)]
pub struct ListArgs {
    /// Print every rule's page, as in docs/rules.md
    #[arg(long)]
    markdown: bool,
}

pub fn explain(rule: &str) -> Result<Exit> {
    let page = rule_page(rule)?;
    print(&format!("# {}\n\n{}\n\n{}\n", page.id, page.summary, page.body)).map(|()| Exit::Passed)
}

pub fn list(args: &ListArgs) -> Result<Exit> {
    let pages = rule_pages();
    let width = pages.iter().map(|page| page.id.len()).max().unwrap_or_default();
    let lines = pages.iter().map(|page| format!("{:width$}  {}\n", page.id, page.summary));
    print(&if args.markdown { reference(pages) } else { lines.collect() }).map(|()| Exit::Passed)
}

fn reference(pages: &[RulePage]) -> String {
    let mut text = String::from(
        "# Rules\n\nWritten by `fluxaudit rules --markdown` from `rules/pages/`.\n\n| Rule | Reports |\n|---|---|\n",
    );
    text.extend(pages.iter().map(|page| format!("| [{0}](#{0}) | {1} |\n", page.id, page.summary)));
    text.extend(pages.iter().map(|page| {
        format!("\n## {}\n\n{}\n{}\n", page.id, page.summary, format!("\n{}", page.body).replace("\n## ", "\n### "))
    }));
    text
}
