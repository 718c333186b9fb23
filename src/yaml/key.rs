//! The key of a mapping. Manifests repeat a few hundred keys, so equal ones share their text.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;

/// Past this many, a thread starts afresh, so that keys which never repeat are not kept.
const MAX_SHARED: usize = 4096;
/// Longer keys are data, and hardly repeat.
const LONGEST_SHARED: usize = 128;

/// One pointer wide, which an `Arc<str>` is not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Key(Arc<String>);

impl Key {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        thread_local!(static SHARED: RefCell<FxHashSet<Key>> = RefCell::default());
        SHARED.with_borrow_mut(|shared| {
            if let Some(known) = shared.get(text) {
                return known.clone();
            }
            if shared.len() == MAX_SHARED {
                shared.clear();
            }
            let key = Self(Arc::new(text.into()));
            shared.extend((text.len() <= LONGEST_SHARED).then(|| key.clone()));
            key
        })
    }
}

impl Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

impl PartialEq<&str> for Key {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}
