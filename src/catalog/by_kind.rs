//! Tables with one row for each kind of an API group.

use std::sync::Arc;

use compact_str::CompactString;

use super::is_flux_group;

/// Names a row. A bare name stands for the kind in one of Flux's groups, whose kinds have distinct names.
pub trait KindName {
    fn kind(&self) -> &str;

    /// None for a bare name.
    fn group(&self) -> Option<&str> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupKind<'k> {
    pub group: &'k str,
    pub kind: &'k str,
}

impl KindName for GroupKind<'_> {
    fn kind(&self) -> &str {
        self.kind
    }

    fn group(&self) -> Option<&str> {
        Some(self.group)
    }
}

impl KindName for str {
    fn kind(&self) -> &str {
        self
    }
}

impl KindName for String {
    fn kind(&self) -> &str {
        self
    }
}

impl KindName for CompactString {
    fn kind(&self) -> &str {
        self
    }
}

impl<T: KindName + ?Sized> KindName for &T {
    fn kind(&self) -> &str {
        T::kind(self)
    }

    fn group(&self) -> Option<&str> {
        T::group(self)
    }
}

impl<T: KindName> KindName for Arc<T> {
    fn kind(&self) -> &str {
        T::kind(self)
    }

    fn group(&self) -> Option<&str> {
        T::group(self)
    }
}

/// Sorted by kind, then by group. Each row names itself.
#[derive(Clone, Debug, PartialEq)]
pub struct ByKind<T>(Vec<T>);

impl<T> Default for ByKind<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: KindName> ByKind<T> {
    fn position(&self, name: impl KindName) -> Option<usize> {
        let is_in_group = |row: &T| match name.group() {
            Some(group) => row.group() == Some(group),
            None => row.group().is_some_and(is_flux_group),
        };
        // The rows are few, and most differ in length, so this beats a binary search.
        self.0.iter().position(|row| row.kind() == name.kind() && is_in_group(row))
    }

    pub fn get(&self, name: impl KindName) -> Option<&T> {
        self.position(name).map(|index| &self.0[index])
    }

    pub fn get_mut(&mut self, name: impl KindName) -> Option<&mut T> {
        self.position(name).map(|index| &mut self.0[index])
    }

    pub fn contains(&self, name: impl KindName) -> bool {
        self.position(name).is_some()
    }

    /// Adds the row, or replaces the one of its group and kind.
    pub fn insert(&mut self, row: T) {
        match self.0.binary_search_by(|own| (own.kind(), own.group()).cmp(&(row.kind(), row.group()))) {
            Ok(index) => self.0[index] = row,
            Err(index) => self.0.insert(index, row),
        }
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }
}

impl<T: KindName> FromIterator<T> for ByKind<T> {
    fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
        let mut table = Self::default();
        rows.into_iter().for_each(|row| table.insert(row));
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_of_one_name_in_two_groups_are_two_rows() {
        let [flux, other, absent] = ["source.toolkit.fluxcd.io", "objectstorage.k8s.io", "example.com"]
            .map(|group| GroupKind { group, kind: "Bucket" });
        let table: ByKind<GroupKind<'_>> = [flux, other, flux].into_iter().collect();
        assert_eq!(table.values().count(), 2);
        assert_eq!([table.get("Bucket"), table.get(other), table.get(absent)], [Some(&flux), Some(&other), None]);
    }
}
