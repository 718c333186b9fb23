//! What kustomize and helm gave in earlier runs, by the digest of all that went into it.
//!
//! An output holds the repository's Secrets and variables, and CI systems share caches widely. So each entry is
//! encrypted under a key made from that digest, which only someone who has the inputs can work out. The same seal
//! shows a damaged entry. Whatever goes wrong here, the build is only run again.

use std::fs::{self, DirBuilder, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

/// Part of every name and key, so that entries of another format are never read.
const FORMAT: &str = "fluxaudit build cache 1";
const MAX_BYTES: u64 = 256 << 20;

pub struct Cache {
    directory: Option<PathBuf>,
    has_grown: AtomicBool,
}

fn derive(purpose: &str, digest: &[u8; 32]) -> [u8; 32] {
    Sha256::new().chain_update(FORMAT).chain_update(purpose).chain_update(digest).finalize().into()
}

fn key(digest: &[u8; 32]) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, &derive("key", digest)).ok().map(LessSafeKey::new)
}

/// From the system, since aws-lc's own generator takes 45 ms to start.
fn random_nonce() -> Option<[u8; NONCE_LEN]> {
    let mut nonce = [0; NONCE_LEN];
    getrandom::fill(&mut nonce).ok().map(|()| nonce)
}

impl Cache {
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, has_grown: AtomicBool::new(false) }
    }

    fn path(&self, digest: &[u8; 32]) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(hex::encode(derive("name", digest))))
    }

    pub fn load(&self, digest: &[u8; 32]) -> Option<Vec<u8>> {
        let file = File::open(self.path(digest).filter(|path| path.is_file())?).ok()?;
        let mut bytes: Vec<u8> = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let text: &[u8] = key(digest)?.open_in_place(Nonce::from(&*nonce), Aad::empty(), sealed).ok()?;
        // The entries that were used longest ago go first.
        _ = file.set_modified(SystemTime::now());
        Some(text.to_vec())
    }

    pub fn store(&self, digest: &[u8; 32], text: &[u8]) {
        let write = || {
            let directory: &PathBuf = self.directory.as_ref()?;
            let mut sealed: Vec<u8> = text.into();
            let nonce: [u8; NONCE_LEN] = random_nonce()?;
            key(digest)?.seal_in_place_append_tag(Nonce::from(&nonce), Aad::empty(), &mut sealed).ok()?;
            DirBuilder::new().recursive(true).create(directory).ok()?;
            // Renamed into place, so that another run sees all of it or none.
            let mut file = tempfile::NamedTempFile::new_in(directory).ok()?;
            file.write_all(&nonce).and_then(|()| file.write_all(&sealed)).ok()?;
            file.persist(self.path(digest)?).ok()
        };
        self.has_grown.fetch_or(write().is_some(), Ordering::Relaxed);
    }

    pub fn trim(&self) {
        if self.has_grown.swap(false, Ordering::Relaxed) {
            self.trim_to(MAX_BYTES);
        }
    }

    fn trim_to(&self, limit: u64) {
        let listed = self.directory.iter().filter_map(|directory| fs::read_dir(directory).ok()).flatten().flatten();
        let entries = listed.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let mut entries: Vec<(SystemTime, u64, PathBuf)> = entries.collect();
        entries.sort();
        let mut total: u64 = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > limit {
                _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn no_nonce_is_used_twice() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(directory.path().into()));
        let entries: [Vec<u8>; 2] = [(); 2].map(|()| {
            cache.store(&[0; 32], b"text");
            fs::read(cache.path(&[0; 32]).unwrap()).unwrap()
        });
        assert_ne!(entries[0][..NONCE_LEN], entries[1][..NONCE_LEN]);
    }

    #[test]
    fn past_its_limit_it_drops_what_was_used_longest_ago() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(directory.path().into()));
        let text: Vec<u8> = vec![b'a'; 1000];
        for number in 0..3 {
            cache.store(&[number; 32], &text);
            let entry = File::options().write(true).open(cache.path(&[number; 32]).unwrap()).unwrap();
            entry.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
        }
        assert_eq!(cache.load(&[0; 32]), Some(text));
        cache.trim_to(2500);
        assert_eq!([0, 1, 2].map(|number| cache.load(&[number; 32]).is_some()), [true, false, true]);
    }
}
