//! The files that hold each word which a row looks for.

use rayon::prelude::*;

use crate::inventory::{Repository, SourceFile};

pub struct Mentions<'r> {
    /// Sorted by word.
    files_by_word: Vec<(&'r str, Vec<&'r SourceFile>)>,
}

impl<'r> Mentions<'r> {
    /// Each file is searched for all words in turn, while it is in the processor's cache. Prose is left out.
    pub fn find(repository: &'r Repository, mut words: Vec<&'r str>) -> Self {
        words.sort_unstable();
        words.dedup();
        let in_file = |file: &'r SourceFile| {
            let found = words.iter().enumerate().filter(|(_, word)| file.mentions(word));
            found.map(move |(index, _)| (index, file))
        };
        let files = repository.files().par_iter().filter(|file| !file.is_prose());
        let found: Vec<(usize, &SourceFile)> = files.flat_map_iter(in_file).collect();
        let mut files_by_word: Vec<(&str, Vec<&SourceFile>)> = words.iter().map(|word| (*word, Vec::new())).collect();
        found.into_iter().for_each(|(index, file)| files_by_word[index].1.push(file));
        Self { files_by_word }
    }

    pub fn files_with(&self, word: &str) -> &[&'r SourceFile] {
        let position = self.files_by_word.binary_search_by_key(&word, |(word, _)| word);
        position.map_or(&[], |position| &self.files_by_word[position].1)
    }
}
