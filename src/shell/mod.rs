//! Every command that fluxaudit prints: typed actions, and the one place that turns them into shell.
//!
//! A command stops at its first failure, and one of several lines runs in a subshell, so that pasting it neither ends
//! the user's shell nor changes its settings. None relies on `set -e`, which a surrounding `&&` would switch off.

mod access;
mod local;
mod remote;
mod word;

use std::fmt;

use serde::{Serialize, Serializer};

pub use access::Access;
pub use local::{Local, Manifests};
pub use remote::{Backup, InstallOptions, LASTING_MANAGER, ObjectAction, ObjectName, Remote};
pub use word::{flag, path, quote};

use access::Aim;

/// Up to this many clusters, a command of one line is written out for each instead of in a loop.
const SPELT_OUT: usize = 3;
const LINE_WIDTH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// It names no cluster.
    Local(Local),
    /// The same action on each cluster in turn.
    On(Vec<Access>, Remote),
    /// Each, if the one before succeeded.
    All(Vec<Command>),
}

impl Command {
    pub fn on(access: &Access, action: Remote) -> Self {
        Self::On(vec![access.clone()], action)
    }

    /// The same work in as few commands as can do it, in the order in which each first appears.
    pub fn merged(commands: impl IntoIterator<Item = Command>) -> Vec<Command> {
        let mut merged: Vec<Command> = Vec::new();
        for command in commands {
            if !merged.iter_mut().any(|known| known.absorb(&command)) {
                merged.push(command);
            }
        }
        merged
    }

    pub fn all(commands: impl IntoIterator<Item = Command>) -> Self {
        Self::All(Self::merged(commands))
    }

    fn absorb(&mut self, other: &Command) -> bool {
        fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) -> bool {
            more.iter().for_each(|item| known.extend((!known.contains(item)).then(|| item.clone())));
            true
        }
        match (self, other) {
            (Self::On(clusters, action), Self::On(more, same)) => {
                action == same && clusters[0].shares_kubeconfig(&more[0]) && add_new(clusters, more)
            }
            (
                Self::Local(Local::Replace { files, with, keeps_others, in_git }),
                Self::Local(Local::Replace { files: more, with: other, keeps_others: keeps, in_git: also_in_git }),
            ) => (&*with, &*keeps_others, &*in_git) == (other, keeps, also_in_git) && add_new(files, more),
            (known, _) => known == other,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = match self {
            Self::All(commands) => {
                return out.write_str(&commands.iter().map(Self::to_string).collect::<Vec<String>>().join(" &&\n"));
            }
            Self::Local(action) => action.lines(),
            Self::On(clusters, action) => on_each(clusters, action),
        };
        match &lines[..] {
            [only] => out.write_str(only),
            _ => write!(out, "(\n{}\n)", indented(lines).join("\n")),
        }
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

fn on_each(clusters: &[Access], action: &Remote) -> Vec<String> {
    let mut body: Vec<String> = action.lines(&Aim::at(&clusters[0]));
    if clusters.len() == 1 {
        return body;
    }
    if body.len() == 1 && clusters.len() <= SPELT_OUT {
        let each: Vec<String> = clusters.iter().flat_map(|access| action.lines(&Aim::at(access))).collect();
        return vec![each.join(" &&\n")];
    }
    body = action.lines(&Aim::in_loop(&clusters[0]));
    body.last_mut().into_iter().for_each(|last| last.push_str(" || exit"));
    for_each("context", clusters.iter().map(Access::context_word), body)
}

fn for_each(variable: &str, words: impl Iterator<Item = String>, body: Vec<String>) -> Vec<String> {
    let mut lines: Vec<String> = wrapped(&format!("for {variable} in"), words);
    lines.last_mut().into_iter().for_each(|last| last.push_str("; do"));
    lines.into_iter().chain(indented(body)).chain(["done".to_owned()]).collect()
}

/// A list of any length, on lines that fit a page.
fn wrapped(start: &str, words: impl Iterator<Item = String>) -> Vec<String> {
    let (mut lines, mut line): (Vec<String>, String) = (Vec::new(), start.to_owned());
    for (index, word) in words.enumerate() {
        if index > 0 && line.len() + word.len() >= LINE_WIDTH {
            lines.push(std::mem::replace(&mut line, "   ".to_owned()) + " \\");
        }
        line += &format!(" {word}");
    }
    lines.push(line);
    lines
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}
