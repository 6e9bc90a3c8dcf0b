//! PodDisruptionBudgets, indexed so that finding a pod's does not visit the others.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{DisruptionBudget, Key, Pod, Time};
use rustc_hash::FxHashMap;

use crate::label_keys;
use crate::store::hash_of;

/// For this long after one of our own evictions, a budget with no room is taken to be waiting for the new pod.
const RECOVERY_TIME: Duration = Duration::from_mins(10);

#[derive(Debug, Default)]
pub(super) struct Budgets {
    budgets: BTreeMap<Key, DisruptionBudget>,
    by_label: FxHashMap<u64, BTreeSet<Key>>,
    spent_at: BTreeMap<Key, Time>,
}

/// Any pod that it covers has one of these, which tell namespaces apart.
fn labels(budget: &DisruptionBudget) -> Vec<u64> {
    let labels = budget.selector.iter().flat_map(label_keys::of_selector);
    labels.map(|label| hash_of(&(&budget.key.namespace, label))).collect()
}

impl Budgets {
    /// Returns whether anything changed.
    pub fn set(&mut self, budget: DisruptionBudget) -> bool {
        if self.budgets.get(&budget.key) == Some(&budget) {
            return false;
        }
        self.unlist(&budget.key);
        for label in labels(&budget) {
            self.by_label.entry(label).or_default().insert(budget.key.clone());
        }
        self.budgets.insert(budget.key.clone(), budget);
        true
    }

    pub fn remove(&mut self, key: &Key) {
        self.unlist(key);
        self.spent_at.remove(key);
    }

    fn unlist(&mut self, key: &Key) {
        for label in self.budgets.remove(key).iter().flat_map(labels) {
            if self.by_label.get_mut(&label).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.by_label.remove(&label);
            }
        }
    }

    pub fn covering<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a DisruptionBudget> {
        let namespace = &pod.key.namespace;
        let own = label_keys::of_labels(&pod.labels).map(move |label| hash_of(&(namespace, label)));
        let labels = own.take(if self.budgets.is_empty() { 0 } else { usize::MAX });
        labels.filter_map(|label| self.by_label.get(&label)).flatten().map(|key| &self.budgets[key]).filter(
            move |budget| {
                budget.key.namespace == *namespace
                    && budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
            },
        )
    }

    pub fn allowed(&self, key: &Key) -> u32 {
        self.budgets.get(key).map_or(u32::MAX, |budget| budget.allowed)
    }

    pub fn spend(&mut self, now: Time, key: &Key) {
        self.spent_at.insert(key.clone(), now);
    }

    /// Until when a lack of room is put down to our own evictions.
    pub fn recovers_by(&self, key: &Key, now: Time) -> Option<Time> {
        self.spent_at.get(key).map(|&at| at + RECOVERY_TIME).filter(|&until| now < until)
    }
}
