//! The snapshot format: a [`Cluster`] as JSON, with a format version.

use std::io::{self, Write};

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;

use super::dump::Dump;
use super::fleet::read_dump;
use super::gzip::{GZIP_MAGIC, gunzip};
use crate::inventory::{Cluster, Gap};
use crate::yaml::Encoding;

const FORMAT: u64 = 1;
/// Also after decompression. 10,000 objects take about 30 MiB.
pub const LARGEST_FILE: u64 = 512 << 20;
/// Down to this depth each element has a line of its own, which makes that one object for each line.
const LINE_DEPTH: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot<C> {
    fluxaudit_snapshot: u64,
    cluster: C,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned {
    fluxaudit_snapshot: u64,
}

pub fn save(cluster: &Cluster) -> Result<String> {
    let mut out = serde_json::Serializer::with_formatter(Vec::new(), Lines::default());
    Snapshot { fluxaudit_snapshot: FORMAT, cluster }.serialize(&mut out)?;
    Ok(String::from_utf8(out.into_inner())? + "\n")
}

/// Reads a snapshot, or a dump that kubectl wrote, either perhaps gzipped. Errors name `file`.
pub fn load(file: &str, bytes: &[u8]) -> Result<Cluster> {
    let text = decode(file, bytes)?;
    let Ok(Versioned { fluxaudit_snapshot: format }) = serde_json::from_str(&text) else {
        let mut dump = Dump::default();
        dump.add(file, &text)?;
        return read_dump(dump, file, None);
    };
    ensure!(format == FORMAT, "{file}: its format version is {format}, and this fluxaudit reads {FORMAT}");
    let Snapshot::<Cluster> { mut cluster, .. } =
        serde_json::from_str(&text).map_err(|error| anyhow!("{file}:{}: a damaged snapshot: {error}", error.line()))?;
    for owner in &cluster.owners {
        let whole = owner.definition < cluster.flux_objects.len()
            && owner.release.is_none_or(|index| index < cluster.releases.len())
            && owner.objects.iter().all(|key| cluster.objects.contains_key(key));
        ensure!(whole, "{file}: a damaged snapshot: {} refers to what it does not hold", owner.key);
    }
    // Flux's own writes always leave some, so a tool that tidies manifests has taken them out.
    if !cluster.objects.is_empty() && !text.contains(r#""managedFields""#) {
        let why = "no object in it has managedFields; take the snapshot again, and leave it as it is written";
        cluster.gaps.push(Gap::new(format!("drift and written versions in {file}"), why));
    }
    Ok(cluster)
}

/// The text of a snapshot or dump, however a shell saved it.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String> {
    let plain = if bytes.starts_with(GZIP_MAGIC) { gunzip(bytes, LARGEST_FILE) } else { Ok(bytes.to_vec()) };
    Ok(Encoding::decode(&plain.map_err(|why| anyhow!("{file}: {why}"))?).0.into_owned())
}

#[derive(Default)]
struct Lines {
    depth: usize,
    has_elements: bool,
}

impl Lines {
    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: &str) -> io::Result<()> {
        (self.depth, self.has_elements) = (self.depth + 1, false);
        out.write_all(bracket.as_bytes())
    }

    fn element(&mut self, out: &mut (impl Write + ?Sized), first: bool) -> io::Result<()> {
        self.has_elements = true;
        out.write_all(if first { b"" } else { b"," })?;
        if self.depth <= LINE_DEPTH { write!(out, "\n{:1$}", "", self.depth) } else { Ok(()) }
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: &str) -> io::Result<()> {
        self.depth -= 1;
        if std::mem::replace(&mut self.has_elements, true) && self.depth < LINE_DEPTH {
            write!(out, "\n{:1$}", "", self.depth)?;
        }
        out.write_all(bracket.as_bytes())
    }
}

impl Formatter for Lines {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.element(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.element(out, first)
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "}")
    }
}
