//! The text of a scanned file, with a filter that spares most searches of it.

use std::ops::Deref;

/// Each run of this many bytes sets one bit of the filter, chosen by its hash.
const RUN: usize = 4;
/// The filter has a bit for each byte of the text, up to what stays in a processor's cache while it is made.
const MAX_BITS: usize = 1 << 19;

/// A command needs its files until it ends, so their texts are never freed, and trees can point into them.
#[derive(Clone, Copy, Debug)]
pub struct Text {
    string: &'static str,
    /// Rules look for dozens of rare words in every file.
    filter: &'static [u8],
}

/// The bit of each run, in a filter of `length` bits.
fn bits(text: &str, length: usize) -> impl Iterator<Item = usize> {
    let hash = |run: &[u8; RUN]| u64::from(u32::from_le_bytes(*run).wrapping_mul(0x9e37_79b1));
    text.as_bytes().array_windows::<RUN>().map(move |run| ((hash(run) * length as u64) >> 32) as usize)
}

impl Text {
    pub fn new(text: &str) -> Self {
        // Whole bytes are set several times as fast as bits, and one multiplication packs eight of them.
        let mut set: Vec<u8> = vec![0; text.len().clamp(64, MAX_BITS).next_multiple_of(64)];
        bits(text, set.len()).for_each(|bit| set[bit] = 1);
        let pack = |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        Self { string: Box::leak(text.into()), filter: Box::leak(set.as_chunks::<8>().0.iter().map(pack).collect()) }
    }

    pub fn lasting(&self) -> &'static str {
        self.string
    }

    pub fn mentions(&self, word: &str) -> bool {
        let is_set = |bit: usize| self.filter[bit / 8] & (1 << (bit % 8)) != 0;
        bits(word, self.filter.len() * 8).all(is_set) && self.string.contains(word)
    }

    pub fn is_shared_with(&self, other: &Text) -> bool {
        std::ptr::eq(self.string, other.string)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.string
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_filter_changes_no_answer(before in "[abé]{0,90}", word in "[abé]{0,9}", after in "[abé]{0,90}") {
            prop_assert!(Text::new(&[&*before, &word, &after].concat()).mentions(&word));
            prop_assert_eq!(Text::new(&before).mentions(&word), before.contains(&word));
        }
    }
}
