//! Values by name: found by hash, and listed in the order of their names.

use std::collections::BTreeSet;
use std::ops::Index;

use plimsoll_model::Name;
use rustc_hash::FxHashMap;

/// The names of nodes and machines share long prefixes, which makes a search by comparison slow.
#[derive(Debug)]
pub(crate) struct Directory<V> {
    values: FxHashMap<Name, Box<V>>,
    names: BTreeSet<Name>,
}

impl<V> Default for Directory<V> {
    fn default() -> Self {
        Self { values: FxHashMap::default(), names: BTreeSet::new() }
    }
}

impl<V> Directory<V> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.values.get(name).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut V> {
        self.values.get_mut(name).map(Box::as_mut)
    }

    pub fn insert(&mut self, name: Name, value: V) {
        self.names.insert(name.clone());
        self.values.insert(name, Box::new(value));
    }

    pub fn remove(&mut self, name: &str) -> Option<V> {
        let value = self.values.remove(name)?;
        self.names.remove(name);
        Some(*value)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.names.iter()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &V)> {
        self.keys().map(|name| (name, &self[name]))
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// In no particular order.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Name, &mut V)> {
        self.values.iter_mut().map(|(name, value)| (name, value.as_mut()))
    }
}

impl<V> Index<&Name> for Directory<V> {
    type Output = V;

    fn index(&self, name: &Name) -> &V {
        &self.values[name]
    }
}
