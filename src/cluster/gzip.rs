//! Unpacks gzip within a limit.

use std::io::Read;

use flate2::read::MultiGzDecoder;

pub const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub fn gunzip(compressed: &[u8], limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes: Vec<u8> = Vec::new();
    MultiGzDecoder::new(compressed)
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("its gzip is damaged: {error}"))?;
    if bytes.len() as u64 > limit {
        return Err(format!("it unpacks to more than the limit of {} MiB", limit >> 20));
    }
    Ok(bytes)
}
