//! How a command reaches one cluster and no other.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::word::{flag, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    context: Context,
    /// The files that were read. Empty for kubectl's default.
    kubeconfig: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Context {
    Named(String),
    /// The shell variable in which the user names it. Falling back on the current context could reach any cluster.
    Asked(String),
}

impl Access {
    pub fn context(name: &str, kubeconfig: &[String]) -> Self {
        Self { context: Context::Named(name.to_owned()), kubeconfig: kubeconfig.to_vec() }
    }

    /// For a cluster whose context is not known: one from Git, from a snapshot, or read from inside.
    pub fn asked(cluster: &str) -> Self {
        let words = cluster.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = words.filter(|word| !["", "clusters"].contains(word));
        let name: Vec<&str> = std::iter::once("context").chain(words).collect();
        Self { context: Context::Asked(name.join("_").to_ascii_uppercase()), kubeconfig: Vec::new() }
    }

    /// As [`Self::asked`], with a variable of its own for each, however alike their names are.
    pub fn asked_of_each<'n>(clusters: impl IntoIterator<Item = &'n str>) -> Vec<Self> {
        let mut taken: HashSet<String> = HashSet::new();
        let distinct = |cluster: &str| {
            let mut candidates = (1..).map(|number: usize| match number {
                1 => Self::asked(cluster),
                _ => Self::asked(&format!("{cluster} {number}")),
            });
            let free = candidates.find(|access| taken.insert(access.variable().unwrap_or_default().to_owned()));
            free.unwrap_or_else(|| Self::asked(cluster))
        };
        clusters.into_iter().map(distinct).collect()
    }

    /// The variable that the user must set, if there is one.
    pub fn variable(&self) -> Option<&str> {
        match &self.context {
            Context::Named(_) => None,
            Context::Asked(variable) => Some(variable),
        }
    }

    pub(super) fn shares_kubeconfig(&self, other: &Access) -> bool {
        self.kubeconfig == other.kubeconfig
    }

    pub(super) fn context_word(&self) -> String {
        match &self.context {
            Context::Named(name) => quote(name),
            Context::Asked(variable) => format!("\"${{{variable}:?}}\""),
        }
    }
}

/// A cluster as one line of shell names it: outright, or as the variable of a loop.
pub(super) struct Aim<'a> {
    access: &'a Access,
    is_in_loop: bool,
}

impl<'a> Aim<'a> {
    pub fn at(access: &'a Access) -> Self {
        Self { access, is_in_loop: false }
    }

    pub fn in_loop(first: &'a Access) -> Self {
        Self { access: first, is_in_loop: true }
    }

    pub fn context_word(&self) -> String {
        if self.is_in_loop { "\"$context\"".to_owned() } else { self.access.context_word() }
    }

    /// A program, with its subcommand, aimed at the cluster.
    pub fn run(&self, program: &str) -> String {
        let option: &str = if program.starts_with("helm") { "--kube-context" } else { "--context" };
        let context: String = match &self.access.context {
            Context::Named(name) if !self.is_in_loop => flag(option, name),
            _ => format!(" {option}={}", self.context_word()),
        };
        match &self.access.kubeconfig[..] {
            [] => format!("{program}{context}"),
            [file] => format!("{program}{}{context}", flag("--kubeconfig", file)),
            // The flag takes only one file.
            files => format!("KUBECONFIG={} {program}{context}", quote(&files.join(":"))),
        }
    }

    /// Tells apart, in a file's name, the contexts that two kubeconfigs call the same.
    pub fn kubeconfig_mark(&self) -> String {
        match &self.access.kubeconfig[..] {
            [] => String::new(),
            files => format!("-{}", hex::encode(&Sha256::digest(files.join(":"))[..4])),
        }
    }
}
