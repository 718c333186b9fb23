//! Each cluster of a fleet has its own copy of Flux's manifests, which are half a megabyte. Equal large files are held
//! and parsed once.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::inventory::{SourceFile, Text};

const LARGE_BYTES: usize = 64 << 10;

/// The large texts that were read, by their hash.
#[derive(Default)]
pub struct Copies(Mutex<HashMap<u64, Text>>);

pub fn is_large(text: &str) -> bool {
    text.len() >= LARGE_BYTES
}

impl Copies {
    pub fn share(&self, text: &str) -> Text {
        if !is_large(text) {
            return Text::new(text);
        }
        let hash: u64 = FxBuildHasher.hash_one(text);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found: Text = *known.entry(hash).or_insert_with(|| Text::new(text));
        drop(known);
        // Two texts may share a hash.
        if *found == *text { found } else { Text::new(text) }
    }
}

/// Calls `parse` for one of each set of files that share their text, and gives the result to the others.
pub fn parse_once(mut files: Vec<&mut SourceFile>, parse: impl Fn(&mut SourceFile) + Sync) {
    files.sort_by_key(|file| file.text.as_ptr());
    files.par_chunk_by_mut(|a, b| a.text.is_shared_with(&b.text)).for_each(|copies| {
        let [first, others @ ..] = copies else { return };
        parse(first);
        others.iter_mut().for_each(|other| other.copy_documents(first));
    });
}
