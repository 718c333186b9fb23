//! Actions on the user's files and machine.

use semver::Version;

use super::remote::{InstallOptions, release_url};
use super::word::{path, quote};
use super::{indented, wrapped};

/// Prints the documents that lack the label of Flux's own objects. `Manifests::OWN_LABEL` is the same text.
const OTHER_DOCUMENTS: [&str; 4] = [
    r#"awk 'function end() { if (full && !own) printf "%s", text; text = "---\n"; full = own = 0 }"#,
    r"  BEGIN { end() } END { end() } /^---/ { end(); next }",
    r"  /^[^#]/ { full = 1 } /app\.kubernetes\.io\/part-of: flux/ { own = 1 }",
    r#"  { text = text $0 "\n" }' < "$file" >> "$file.fluxaudit" || exit"#,
];

/// Where a release's manifests come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Manifests {
    Export(Version, InstallOptions),
    Download(Version),
}

impl Manifests {
    /// What marks a document as Flux's own when a file is replaced.
    pub const OWN_LABEL: &str = "app.kubernetes.io/part-of: flux";
}

#[derive(Clone, Debug, PartialEq)]
pub enum Local {
    /// `inputs` are the words, already quoted, that named the files and the config in this run.
    Fix {
        inputs: String,
        current: Option<Version>,
        target: Version,
    },
    Audit {
        inputs: String,
        current: Option<Version>,
        target: Version,
        cli: Version,
    },
    /// No file changes until every one has its new text.
    Replace {
        files: Vec<String>,
        with: Manifests,
        keeps_others: bool,
        in_git: bool,
    },
    /// It shows its plan and asks before it acts. `provider` is a version, or the start of one.
    Terraform {
        directory: String,
        resource: String,
        provider: String,
    },
    InstallCli(Version),
}

impl Local {
    pub(super) fn lines(&self) -> Vec<String> {
        let versions = |current: &Option<Version>, target: &Version| {
            let current: String = current.iter().map(|current| format!(" --current {current}")).collect();
            format!("{current} --target {target}")
        };
        vec![match self {
            Self::Fix { inputs, current, target } => format!("fluxaudit fix{inputs}{}", versions(current, target)),
            Self::Audit { inputs, current, target, cli } => {
                format!("fluxaudit audit{inputs}{} --cli-version {cli}", versions(current, target))
            }
            Self::Replace { files, with, keeps_others, in_git } => return replace(files, with, *keeps_others, *in_git),
            Self::Terraform { directory, resource, provider } => return terraform(directory, resource, provider),
            // A pipe would run half a script if the download broke off.
            Self::InstallCli(version) => format!(
                "script=$(curl -fsSL https://fluxcd.io/install.sh) && sudo FLUX_VERSION={version} bash -c \"$script\""
            ),
        }]
    }
}

/// `init` rewrites the lock file, which is put back unless all succeeds.
fn terraform(directory: &str, resource: &str, provider: &str) -> Vec<String> {
    // With CDPATH set, `cd` may take a bare name for a directory elsewhere.
    let directory: String =
        if directory.starts_with(['/', '.']) { quote(directory) } else { quote(&format!("./{directory}")) };
    vec![
        format!("cd {directory} || exit"),
        r#"file=.terraform.lock.hcl lock="#.to_owned(),
        r#"if test -e "$file"; then lock=$(cat "$file") || exit; fi"#.to_owned(),
        r#"trap 'if test -n "$lock"; then printf "%s\n" "$lock" > "$file"; else rm -f "$file"; fi' EXIT"#.to_owned(),
        "terraform init -upgrade || exit".to_owned(),
        format!("terraform version | grep -wF {} || exit", quote(&format!("fluxcd/flux v{provider}"))),
        // Outside the workspace that bootstrapped the cluster, `apply` would bootstrap anew.
        format!("terraform state list | grep -F {} || exit", quote(resource)),
        format!("terraform apply -target={} || exit", quote(resource)),
        "trap - EXIT".to_owned(),
    ]
}

fn replace(files: &[String], with: &Manifests, keeps_others: bool, in_git: bool) -> Vec<String> {
    // The commands below split each name at its last slash.
    let word = |file: &String| if file.contains('/') { path(file) } else { quote(&format!("./{file}")) };
    let mut lines: Vec<String> = match files {
        // shellcheck mistrusts an assignment that holds quotes.
        [file] if file.contains(['\'', '"', '\\']) => vec![format!("set -- {}", word(file)), "file=$1".to_owned()],
        [file] => vec![format!("file={}", word(file))],
        _ => wrapped("set --", files.iter().map(word)),
    };
    let each = |body: Vec<String>| match files {
        [_] => body,
        _ => [vec!["for file; do".to_owned()], indented(body), vec!["done".to_owned()]].concat(),
    };
    let owned = |lines: &[&str]| -> Vec<String> { lines.iter().map(|line| (*line).to_owned()).collect() };
    let fetch: String = match with {
        Manifests::Export(version, options) => format!("flux install --export{}", options.flags(version)),
        Manifests::Download(version) => format!("curl -fsSL {}", release_url(version)),
    };
    lines.push(match files {
        [_] => r#"trap 'rm -f "$file.fluxaudit"' EXIT"#.to_owned(),
        _ => r#"trap 'for file; do rm -f "$file.fluxaudit"; done' EXIT"#.to_owned(),
    });
    lines.push(format!("manifests=$({fetch}) || exit"));
    lines.push(r#"test -n "$manifests" || exit"#.to_owned());
    let mut stage: Vec<&str> = Vec::new();
    // An edit that was never committed could not be had back.
    stage.extend(
        in_git.then_some(r#"git -C "${file%/*}" --no-pager diff --stat --exit-code HEAD -- "./${file##*/}" || exit"#),
    );
    stage.push(r#"printf '%s\n' "$manifests" > "$file.fluxaudit" || exit"#);
    stage.extend(OTHER_DOCUMENTS.iter().filter(|_| keeps_others));
    lines.extend(each(owned(&stage)));
    lines.extend(each(owned(match files {
        [_] => &[r#"mv "$file.fluxaudit" "$file""#],
        _ if in_git => &[
            r#"mv "$file.fluxaudit" "$file" && continue"#,
            r#"for old; do git -C "${old%/*}" checkout HEAD -- "./${old##*/}"; done"#,
            "exit 1",
        ],
        _ => &[r#"mv "$file.fluxaudit" "$file" || exit"#],
    })));
    lines
}
