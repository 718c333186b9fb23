//! The examples at the end of each `--help`.

use clap::Command;

const EXIT_CODES: &str = "\nExit codes:
  0  nothing at or above --fail-on
  1  findings at or above --fail-on
  2  could not run
  3  no such finding, but something could not be checked";

/// The command whose help shows it, the arguments, and what they do.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("fluxaudit", "demo", "See a report on a built-in example"),
    ("fluxaudit", "audit --target 2.7", "Is this repository ready for Flux 2.7?"),
    ("fluxaudit", "fix --diff", "Preview the changes to its manifests"),
    ("fluxaudit", "plan --cluster", "Write the steps that upgrade the cluster"),
    ("audit", "audit", "Does this repository work today, and what is coming?"),
    ("audit", "audit . --cluster --target 2.7", "Are Git and the cluster ready for Flux 2.7?"),
    ("audit", "audit --all-contexts", "One report for a fleet"),
    ("audit", "audit --format github --format sarif=flux.sarif", "Two reports from one run"),
    ("audit", "audit --write-baseline baseline.json", "Accept today's findings"),
    ("audit", "audit --baseline baseline.json", "Fail only on new ones"),
    ("fix", "fix --diff", "Print a patch and write nothing"),
    ("fix", "fix apps --current 2.6", "Rewrite apps/ to versions that Flux 2.6 serves"),
    ("fix", "fix --cluster", "Preview the migration of stored objects"),
    ("fix", "fix --cluster --apply", "Make that migration"),
    ("fix", "fix --cluster --release-manager tanka", "Preview taking Flux's fields away from a retired deployer"),
    ("diff", "diff --base main", "What this branch changes in each cluster"),
    ("diff", "diff --base origin/main --format markdown", "The same, for a pull-request comment"),
    ("diff", "diff --context prod", "What Flux would do there, hand-made edits included"),
    ("plan", "plan . --cluster --target 2.7", "The steps for this repository and cluster"),
    ("plan", "plan --current 2.2 --target 2.7", "The steps for a cluster that uses every kind"),
    ("plan", "plan . --all-contexts --format html -o plan.html", "One page for a fleet, to be signed off"),
    ("gate", "gate --context prod --flux 2.7.5 --wait 10m", "Wait until that release has rolled out"),
    ("gate", "gate --context prod --flux 2.7.5 --before backup.yaml", "Is all still Ready that was?"),
    ("notes", "notes . --target 2.7", "What changes for this repository"),
    ("notes", "notes --current 2.5 --target 2.7", "What changes for everyone"),
    ("build", "build --cluster prod", "All that one cluster would apply"),
    ("build", "build --kustomization apps --var DOMAIN=example.com", "One Kustomization, with a value that Git lacks"),
    ("explain", "explain api-removed", "What the rule reports, why, and how to fix it"),
    ("rules", "rules", "Each rule's id and summary"),
    ("demo", "demo --write example", "Audit the example and keep its files"),
    ("snapshot", "snapshot --context prod --output prod.json", "Record a cluster"),
    ("snapshot", "audit --snapshot prod.json", "Audit it without access to it"),
    ("catalog", "catalog update", "Learn the Flux releases that are newer than this binary"),
    ("update", "catalog update", "Learn the Flux releases that are newer than this binary"),
    ("crds", "catalog crds 2.6 > crds.json", "The CRDs of Flux 2.6, for a test cluster"),
    ("import", "catalog import install.yaml --release 2.9.7 --date 2027-01-15", "Add one release to rules/catalog"),
    ("completions", "completions bash > ~/.local/share/bash-completion/completions/fluxaudit", "For Bash"),
    ("completions", "completions fish > ~/.config/fish/completions/fluxaudit.fish", "For fish"),
];

/// Adds the examples to `command` and to all below it.
pub fn add(command: Command) -> Command {
    let own = EXAMPLES.iter().filter(|(name, ..)| *name == command.get_name());
    let lines: String = own.map(|(_, arguments, effect)| format!("  # {effect}\n  fluxaudit {arguments}\n")).collect();
    let exit_codes = if command.get_name() == "audit" { EXIT_CODES } else { "" };
    command.after_help(format!("Examples:\n{lines}{exit_codes}")).mut_subcommands(add)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        let mut commands: Vec<Command> = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            assert!(EXAMPLES.iter().any(|(name, ..)| *name == command.get_name()), "{}", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
        for (_, arguments, _) in EXAMPLES {
            let words = ["fluxaudit"].into_iter().chain(arguments.split(' ').take_while(|word| *word != ">"));
            Cli::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{arguments}: {error}"));
        }
    }
}
