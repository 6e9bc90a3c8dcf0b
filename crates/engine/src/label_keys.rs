//! Keys under which to index selectors and labelled things, so that each finds the other without a scan.

use std::collections::BTreeSet;

use plimsoll_model::{DisruptionBudget, Key, Labels, Operator, Pod, Selector};
use rustc_hash::FxHashMap;

use crate::store::hash_of;

/// Every set of labels has it, and so has a selector that no one label narrows down.
pub(crate) const ANY: u64 = 0;

/// Whatever it matches has exactly one of these.
pub(crate) fn of_selector(selector: &Selector) -> Vec<u64> {
    match selector.requirements().iter().rfind(|requirement| requirement.operator == Operator::In) {
        Some(required) => required.values.iter().map(|value| hash_of(&(&required.key, value))).collect(),
        None => vec![ANY],
    }
}

pub(crate) fn of_labels(labels: &Labels) -> impl Iterator<Item = u64> {
    labels.iter().map(|(key, value)| hash_of(&(key, value))).chain([ANY])
}

/// Finds a pod's PodDisruptionBudgets without visiting the others.
#[derive(Debug, Default)]
pub struct BudgetIndex(FxHashMap<u64, BTreeSet<Key>>);

/// Any pod that it covers has one of these, which tell namespaces apart.
fn of_budget(budget: &DisruptionBudget) -> impl Iterator<Item = u64> {
    budget.selector.iter().flat_map(of_selector).map(|label| hash_of(&(&budget.key.namespace, label)))
}

impl BudgetIndex {
    pub fn insert(&mut self, budget: &DisruptionBudget) {
        of_budget(budget).for_each(|label| _ = self.0.entry(label).or_default().insert(budget.key.clone()));
    }

    pub fn remove(&mut self, budget: &DisruptionBudget) {
        for label in of_budget(budget) {
            if self.0.get_mut(&label).is_some_and(|keys| keys.remove(&budget.key) && keys.is_empty()) {
                self.0.remove(&label);
            }
        }
    }

    /// Among them are all that cover the pod.
    pub fn near<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Key> {
        let own = of_labels(&pod.labels).map(|label| hash_of(&(&pod.key.namespace, label)));
        own.take(if self.0.is_empty() { 0 } else { usize::MAX }).filter_map(|label| self.0.get(&label)).flatten()
    }
}
