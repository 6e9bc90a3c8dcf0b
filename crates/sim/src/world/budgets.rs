//! The disruption controller, which keeps the status of each PodDisruptionBudget.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::{BudgetIndex, Observation};
use plimsoll_model::{Count, DisruptionBudget, Key, Kind, Object, Pod};

use super::World;

#[derive(Debug)]
struct Budget {
    object: DisruptionBudget,
    healthy: u32,
    /// Its pods by the workload that made them. Those of no workload are counted under `None`.
    pods: BTreeMap<Option<(Kind, Key)>, u32>,
    /// Its pods whose controller has no scale to read.
    unscalable: u32,
}

impl Budget {
    fn count(&mut self, pod: &Pod, workload: &Option<(Kind, Key)>, sign: i32) {
        let add = |count: &mut u32, counts: bool| *count = count.strict_add_signed(sign * i32::from(counts));
        let scalable = workload.as_ref().is_some_and(|(kind, _)| !matches!(kind, Kind::Job | Kind::DaemonSet));
        add(&mut self.healthy, pod.ready && pod.deleted.is_none());
        add(&mut self.unscalable, pod.owner.is_some() && !scalable);
        add(self.pods.entry(workload.clone()).or_default(), true);
    }
}

#[derive(Debug, Default)]
pub(super) struct Budgets {
    all: BTreeMap<Key, Budget>,
    index: BudgetIndex,
    /// The budgets that have covered pods of each workload.
    by_workload: BTreeMap<(Kind, Key), BTreeSet<Key>>,
    /// Those that are new. One visit to every pod serves them all.
    uncounted: BTreeSet<Key>,
    stale: BTreeSet<Key>,
}

impl Budgets {
    /// `sign` is 1 for a pod as it has become, and -1 for a pod as it was.
    pub fn count(&mut self, pod: &Pod, workload: &Option<(Kind, Key)>, sign: i32) {
        self.count_in(pod, workload, sign, false);
    }

    fn count_in(&mut self, pod: &Pod, workload: &Option<(Kind, Key)>, sign: i32, new_ones: bool) {
        for key in self.index.near(pod).filter(|&key| self.uncounted.contains(key) == new_ones) {
            if let Some(budget) = self.all.get_mut(key).filter(|budget| budget.object.covers(pod)) {
                budget.count(pod, workload, sign);
                workload.iter().for_each(|id| _ = self.by_workload.entry(id.clone()).or_default().insert(key.clone()));
                self.stale.insert(key.clone());
            }
        }
    }

    /// The workload's replicas have changed.
    pub fn revisit(&mut self, workload: &(Kind, Key)) {
        let known = self.by_workload.get(workload).into_iter().flatten().filter(|key| self.all.contains_key(key));
        self.stale.extend(known.cloned());
    }

    pub fn insert(&mut self, object: DisruptionBudget) {
        let key = object.key.clone();
        self.remove(&key);
        self.index.insert(&object);
        self.all.insert(key.clone(), Budget { object, healthy: 0, pods: BTreeMap::new(), unscalable: 0 });
        self.uncounted.insert(key);
    }

    pub fn remove(&mut self, key: &Key) {
        self.all.remove(key).inspect(|budget| self.index.remove(&budget.object));
        self.uncounted.remove(key);
        self.stale.remove(key);
    }

    pub fn covering(&self, pod: &Pod) -> Vec<Key> {
        self.index.near(pod).filter(|key| self.all[key].object.covers(pod)).cloned().collect()
    }
}

impl World {
    pub(super) fn publish_budgets(&mut self) {
        if !self.budgets.uncounted.is_empty() {
            for pod in self.snapshot.pods().map(|entry| &entry.pod) {
                self.budgets.count_in(pod, &self.origins[&pod.key].workload, 1, true);
            }
            self.budgets.stale.append(&mut self.budgets.uncounted);
        }
        while let Some(key) = self.budgets.stale.pop_first() {
            let budget = &self.budgets.all[&key];
            let allowed = self.desired_healthy(budget).map_or(0, |desired| budget.healthy.saturating_sub(desired));
            let object = Object::DisruptionBudget(Box::new(DisruptionBudget { allowed, ..budget.object.clone() }));
            if self.objects.insert((Kind::DisruptionBudget, key), object.clone()).as_ref() != Some(&object) {
                self.changes.push(Observation::Changed(object));
            }
        }
    }

    /// A pod that is not ready takes nothing from the budget, but may only go while the budget is met.
    pub(super) fn budget_lets_go(&self, key: &Key, pod: &Pod) -> bool {
        let budget = &self.budgets.all[key];
        self.desired_healthy(budget)
            .is_some_and(|desired| budget.healthy > desired || (!pod.ready && desired > 0 && budget.healthy == desired))
    }

    /// `None` where the controller cannot tell, and so allows nothing.
    fn desired_healthy(&self, budget: &Budget) -> Option<u32> {
        let expected = || {
            let workloads = budget.pods.iter().filter(|(_, pods)| **pods > 0).filter_map(|(id, _)| id.as_ref());
            let replicas: u32 = workloads.map(|id| self.desired_replicas(id)).sum();
            (budget.unscalable == 0 && replicas > 0).then_some(replicas)
        };
        match (budget.object.max_unavailable, budget.object.min_available) {
            (Some(most), _) => expected().map(|expected| expected.saturating_sub(most.of(expected))),
            (None, Some(Count::Pods(least))) => Some(least),
            (None, Some(share)) => expected().map(|expected| share.of(expected)),
            (None, None) => None,
        }
    }
}
