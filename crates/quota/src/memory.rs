use std::collections::BTreeSet;
use std::ops::{Bound, Range};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::{Change, Error, Prefix, Record, Records, Time, Transaction};

/// Records in memory.
#[derive(Debug)]
pub struct Memory {
    /// Callers choose the keys, so the hasher must be a keyed one.
    records: IndexMap<Arc<str>, Record>,
    /// The same keys, so that one consumer's are found without a walk over everyone's.
    ordered: BTreeSet<Arc<str>>,
    max_keys: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self::with_max_keys(usize::MAX)
    }
}

impl Records for Memory {
    fn get(&self, key: &str) -> Option<&Record> {
        self.records.get(key)
    }

    fn room(&self) -> usize {
        self.max_keys.saturating_sub(self.records.len())
    }
}

impl Memory {
    pub fn with_max_keys(max_keys: usize) -> Self {
        Self { records: IndexMap::new(), ordered: BTreeSet::new(), max_keys }
    }

    pub fn keys(&self) -> usize {
        self.records.len()
    }

    /// Nothing changes if `work` fails.
    pub fn transact<T>(
        &mut self,
        now: Time,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (outcome, changes) = Transaction::run(self, now, work)?;
        self.apply(changes);
        Ok(outcome)
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        for (key, record) in changes {
            match (self.records.get_index_of(key.as_str()), record) {
                (Some(position), Some(record)) => self.records[position] = record,
                (Some(position), None) => self.remove(position),
                (None, Some(record)) => {
                    let key = Arc::<str>::from(key);
                    self.ordered.insert(Arc::clone(&key));
                    self.records.insert(key, record);
                }
                (None, None) => {}
            }
        }
    }

    /// The records with that prefix in order of key, from the first or from the one that follows `after`.
    pub fn under<'a>(&'a self, prefix: &'a Prefix, after: Option<&str>) -> impl Iterator<Item = (&'a str, &'a Record)> {
        let start = after.map_or(Bound::Included(prefix.as_str()), Bound::Excluded);
        let keys = self.ordered.range::<str, _>((start, Bound::Unbounded));
        keys.take_while(|key| key.starts_with(prefix.as_str())).map(|key| (&**key, &self.records[key]))
    }

    /// The records at those positions. A record only ever moves to a lower one, so a walk from the highest position
    /// down meets every record that was there all along, whatever changes between its steps.
    pub fn at(&self, positions: Range<usize>) -> impl Iterator<Item = (&str, &Record)> {
        self.records.get_range(self.existing(positions)).into_iter().flatten().map(|(key, record)| (&**key, record))
    }

    /// Drops the expired records among those at these positions.
    pub fn sweep(&mut self, positions: Range<usize>, now: Time) {
        for position in self.existing(positions).rev() {
            if !self.records[position].is_live(now) {
                self.remove(position);
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Record)> {
        self.at(0..usize::MAX)
    }

    fn remove(&mut self, position: usize) {
        if let Some((key, _)) = self.records.swap_remove_index(position) {
            self.ordered.remove(&key);
        }
    }

    fn existing(&self, positions: Range<usize>) -> Range<usize> {
        positions.start..positions.end.min(self.keys())
    }
}
