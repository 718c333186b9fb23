//! `fluxaudit explain` and `fluxaudit rules`.

use anyhow::Result;

use super::{Exit, print};
use crate::catalog::Rule;

#[derive(clap::Args, Debug)]
pub struct ListArgs {
    /// Print every rule's page, as in docs/rules.md
    #[arg(long)]
    markdown: bool,
}

pub fn explain(id: &str) -> Result<Exit> {
    let rule: Rule = id.parse()?;
    print(&format!("# {}\n\n{}\n\n{}\n", rule.id(), rule.summary(), rule.body())).map(|()| Exit::Passed)
}

pub fn list(args: &ListArgs) -> Result<Exit> {
    let width = Rule::ALL.iter().map(|rule| rule.id().len()).max().unwrap_or_default();
    let lines = Rule::ALL.iter().map(|rule| format!("{:width$}  {}\n", rule.id(), rule.summary()));
    print(&if args.markdown { reference() } else { lines.collect() }).map(|()| Exit::Passed)
}

fn reference() -> String {
    let mut text = String::from(
        "# Rules\n\nWritten by `fluxaudit rules --markdown` from `rules/pages/`.\n\n| Rule | Reports |\n|---|---|\n",
    );
    text.extend(Rule::ALL.iter().map(|rule| format!("| [{0}](#{0}) | {1} |\n", rule.id(), rule.summary())));
    text.extend(Rule::ALL.iter().map(|rule| {
        format!(
            "\n## {}\n\n{}\n{}\n",
            rule.id(),
            rule.summary(),
            format!("\n{}", rule.body()).replace("\n## ", "\n### ")
        )
    }));
    text
}
