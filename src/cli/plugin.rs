//! Running as `flux audit`: Flux executes `flux-audit` from its plugin directory with the words that follow.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{Arg, Command};

use super::{Exit, print};

/// The word with which Flux asks a plugin for completions, in the protocol of its library Cobra.
pub const COMPLETE: &str = "__complete";

pub fn is_plugin(program: &OsString) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "flux-audit")
}

/// `flux audit .` is short for `flux audit audit .`.
pub fn implies_audit(first_word: Option<&OsString>, command: &Command) -> bool {
    let is_own = |word: &OsString| ["help", "-h", "--help", "-V", "--version"].iter().any(|own| word == own);
    first_word.is_none_or(|word| !is_own(word) && command.find_subcommand(word).is_none())
}

/// Prints the candidates for the last of `words`, then whether the shell should offer files too.
pub fn complete(mut root: Command, words: &[OsString]) -> Result<Exit> {
    const WITH_FILES: u8 = 0;
    const WITHOUT_FILES: u8 = 4;
    root.build();
    let words: Vec<&str> = words.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let (partial, before): (&&str, &[&str]) = words.split_last().unwrap_or((&"", &[]));
    let mut command: &Command =
        before.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    if std::ptr::eq(command, &root) && (partial.starts_with('-') || !before.is_empty()) {
        command = root.find_subcommand("audit").unwrap_or(command);
    }
    let mut flags = command.get_arguments().filter(|flag| !flag.is_hide_set() && !flag.is_positional());
    let long = |flag: &Arg| format!("--{}", flag.get_long().unwrap_or_default());
    let mut candidates: Vec<String> = if partial.starts_with('-') {
        flags.map(long).collect()
    } else if let Some(flag) = flags.find(|flag| before.last() == Some(&long(flag).as_str())) {
        flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()
    } else {
        command.get_subcommands().map(|command| command.get_name().to_owned()).collect()
    };
    candidates.retain(|candidate| candidate.starts_with(partial));
    candidates.push(format!(":{}\n", if candidates.is_empty() { WITH_FILES } else { WITHOUT_FILES }));
    print(&candidates.join("\n")).map(|()| Exit::Passed)
}
