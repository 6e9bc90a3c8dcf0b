//! PodDisruptionBudgets, and what our own evictions have taken of them.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{DisruptionBudget, Key, Pod, Time};

use crate::BudgetIndex;

/// For this long after one of our own evictions, a budget with no room is taken to be waiting for the new pod.
const RECOVERY_TIME: Duration = Duration::from_mins(10);

#[derive(Debug, Default)]
pub(super) struct Budgets {
    budgets: BTreeMap<Key, DisruptionBudget>,
    index: BudgetIndex,
    spent_at: BTreeMap<Key, Time>,
}

impl Budgets {
    /// Returns whether anything changed.
    pub fn set(&mut self, budget: DisruptionBudget) -> bool {
        if self.budgets.get(&budget.key) == Some(&budget) {
            return false;
        }
        self.unlist(&budget.key);
        self.index.insert(&budget);
        self.budgets.insert(budget.key.clone(), budget);
        true
    }

    pub fn remove(&mut self, key: &Key) {
        self.unlist(key);
        self.spent_at.remove(key);
    }

    fn unlist(&mut self, key: &Key) {
        self.budgets.remove(key).inspect(|budget| self.index.remove(budget));
    }

    pub fn covering<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a DisruptionBudget> {
        self.index.near(pod).map(|key| &self.budgets[key]).filter(|budget| budget.covers(pod))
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
