//! Which files are worth reading, and reading them within a limit.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};

use super::tree::Entry;
use super::{Naming, relative_path};
use crate::inventory::{FileKind, SourceFile, Text};
use crate::yaml::Encoding;

const MAX_FILE_BYTES: u64 = 128 << 20;

impl SourceFile {
    /// Reads one of our own inputs, such as the config, under the same limit and in the same encodings as a manifest.
    pub fn read(path: &Path) -> Result<Self> {
        let working_directory = fs::canonicalize(".").context("cannot read the working directory")?;
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let absolute =
            fs::canonicalize(directory).unwrap_or(directory.into()).join(path.file_name().unwrap_or_default());
        let name = relative_path(&working_directory, &absolute).display().to_string();
        let bytes = fs::metadata(path).and_then(|metadata| match metadata.is_file() || path.starts_with("/dev/fd") {
            true => read_limited(File::open(path)?, metadata.len()),
            false => Err(io::Error::other("it is not a regular file")),
        });
        let bytes: Vec<u8> = bytes.with_context(|| format!("cannot read {name}"))?;
        let (text, encoding) = Encoding::decode(&bytes);
        Ok(Self::new(&absolute, &name, FileKind::Manifest, Text::new(&text), encoding))
    }
}

pub fn cause(error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::FileTooLarge { error.to_string() } else { format!("it cannot be read: {error}") }
}

/// None for a binary file.
pub fn read_unless_binary(mut file: impl Read, size: u64, kind: FileKind) -> io::Result<Option<Vec<u8>>> {
    let mut head: Vec<u8> = Vec::new();
    if kind == FileKind::Text {
        file.by_ref().take(1024).read_to_end(&mut head)?;
        if is_binary(&head) {
            return Ok(None);
        }
    }
    read_limited(head.chain(file), size).map(Some)
}

/// A `size` of 0 is unknown.
pub fn read_limited(reader: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
        )
    };
    if size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes: Vec<u8> = Vec::with_capacity(size as usize);
    reader.take(if size > 0 { size } else { MAX_FILE_BYTES + 1 }).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// A report, snapshot or baseline that an earlier run left in the tree quotes old APIs, but uses none.
pub fn is_own_output(text: &str) -> bool {
    const SIGNS: [&str; 5] = [
        r#""fluxauditSnapshot""#,
        r#""tool": "fluxaudit"#,
        r#""fluxauditBaseline""#,
        r#""check_name": "fluxaudit/"#,
        r#"<testsuites name="fluxaudit""#,
    ];
    let head = &text[..text.floor_char_boundary(200)];
    head.starts_with(['{', '[', '<']) && SIGNS.iter().any(|sign| head.contains(sign))
}

fn is_binary(head: &[u8]) -> bool {
    head.contains(&0) && encoding_rs::Encoding::for_bom(head).is_none()
}

/// None for files in which an API version is never a use of it.
pub fn kind_of(entry: &Entry<'_>, naming: Naming) -> Option<FileKind> {
    const TEMPLATES: [&str; 7] = ["tpl", "tmpl", "gotmpl", "j2", "jinja", "template", "tftpl"];
    const SKIPPED: [&str; 9] = ["fluxaudit-new", "sarif", "svg", "lock", "sum", "log", "tfstate", "snap", "drawio"];
    const TEXT: [&str; 12] = ["sh", "bash", "tf", "hcl", "md", "toml", "jsonnet", "libsonnet", "cue", "py", "go", "mk"];
    let name = entry.name()?.to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.split_once('.').into_iter().flat_map(|(_, all)| all.rsplit('.'));
    let last = extensions.next().unwrap_or_default();
    let is_data = |extension: &str| matches!(extension, "yaml" | "yml" | "json");
    if is_data(last) || name == "kustomization" || (TEMPLATES.contains(&last) && extensions.next().is_none_or(is_data))
    {
        return Some(FileKind::Manifest);
    }
    match naming {
        Naming::Named
            if !TEXT.contains(&last) && !matches!(name.as_str(), "makefile" | "dockerfile" | ".tool-versions") =>
        {
            Some(FileKind::Manifest)
        }
        _ => (!SKIPPED.contains(&last)).then_some(FileKind::Text),
    }
}
