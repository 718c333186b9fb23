//! Tables in markdown.

use tabled::builder::Builder;
use tabled::settings::Style;

/// A markdown table of cells that are already escaped, the first row being the heading.
pub fn table(rows: impl Iterator<Item = Vec<String>>) -> String {
    let padded = Builder::from_iter(rows).build().with(Style::markdown()).to_string();
    // Padding to the widest sentence would make the source unreadable.
    let compact = |line: &str| match line.starts_with("|-") {
        true => "|---".repeat(line.matches('|').count() - 1) + "|\n",
        false => {
            line.split(" | ")
                .map(str::trim_end)
                .collect::<Vec<&str>>()
                .join(" | ")
                .trim_end_matches('|')
                .trim_end()
                .to_owned()
                + " |\n"
        }
    };
    padded.lines().map(compact).collect()
}
