//! Unpacks a chart's archive in memory, within a limit.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// Helm's own limit for a chart once it is unpacked.
pub const MAX_BYTES: u64 = 100 << 20;

pub fn too_large() -> String {
    format!("the chart is larger than the limit of {} MiB", MAX_BYTES >> 20)
}

/// Its regular files, by their paths below the chart's directory. `room` is what they may still take.
pub fn unpack(archive: &[u8], room: &mut u64) -> Result<BTreeMap<String, Vec<u8>>, String> {
    let mut entries = tar::Archive::new(MultiGzDecoder::new(archive).take(*room));
    let files: io::Result<Vec<(String, Vec<u8>)>> = entries.entries().and_then(|entries| {
        let regular = entries.filter(|entry| entry.as_ref().map_or(true, |it| it.header().entry_type().is_file()));
        let read = |mut entry: tar::Entry<'_, _>| {
            let mut bytes: Vec<u8> = Vec::new();
            entry.read_to_end(&mut bytes)?;
            Ok((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), bytes))
        };
        regular.map(|entry| read(entry?)).collect()
    });
    *room = entries.into_inner().limit();
    if *room == 0 {
        return Err(too_large());
    }
    let inside = |(path, bytes): (String, Vec<u8>)| {
        let parts: Vec<&str> = path.split(['/', '\\']).collect();
        let leaves: bool = path.starts_with('/') || parts.iter().any(|part| *part == ".." || part.ends_with(':'));
        match crate::build::source::resolve("", &parts[1..].join("/")).filter(|_| !leaves) {
            Some(inner) if !inner.is_empty() => Ok((inner, bytes)),
            _ => Err(format!("the chart's archive holds {path:?}, which is outside the chart")),
        }
    };
    files.map_err(|error| format!("the chart's archive is damaged: {error}"))?.into_iter().map(inside).collect()
}
