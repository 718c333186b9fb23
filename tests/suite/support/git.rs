//! A workspace as a Git repository.

use std::process::Command;

use super::Workspace;

pub fn git(repository: &Workspace, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments);
    let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(repository.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Commits everything, and returns the revision as Flux writes it.
pub fn commit(repository: &Workspace) -> String {
    for arguments in [&["init", "-q"][..], &["add", "-A"], &["commit", "-q", "--allow-empty", "-m", "Change"]] {
        git(repository, arguments);
    }
    format!("main@sha1:{}", git(repository, &["rev-parse", "HEAD"]))
}

/// Takes a committed file's content out of Git, as a partial clone lacks it. The file may be in a submodule.
pub fn lose_content(repository: &Workspace, file: &str) {
    let (directory, name) = file.rsplit_once('/').unwrap();
    let id: String = git(repository, &["-C", directory, "rev-parse", &format!("HEAD:./{name}")]);
    let store: String = git(repository, &["-C", directory, "rev-parse", "--absolute-git-dir"]);
    std::fs::remove_file(format!("{store}/objects/{}/{}", &id[..2], &id[2..])).unwrap();
}

impl Workspace {
    /// The same, as a work tree without a commit.
    pub fn in_git(self) -> Self {
        git(&self, &["init", "-q"]);
        self
    }
}
