//! The accounting, on records in memory and in virtual time.

mod adjustments;
mod allocations;
mod model;
mod policies;
mod routes;
mod usage;
mod worked_examples;

use std::time::Duration;

use plimsoll_quota::{Decision, Dimensions, Error, Memory, Policy, PolicyError, Time, Transaction};

const EXAMPLE: &str = include_str!("../../../../examples/managed-airflow-quotas.yaml");

fn try_policy(text: &str) -> Result<Policy, PolicyError> {
    Policy::new(&serde_saphyr::from_str(text).unwrap())
}

/// The example, with some of its text replaced.
#[track_caller]
fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(EXAMPLE.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "the example has no {old:?}");
        text.replacen(old, new, 1)
    })
}

fn dimensions(project: &str, environment: &str) -> Dimensions {
    [("project".into(), project.into()), ("environment".into(), environment.into())].into()
}

struct Ledger {
    policy: Policy,
    records: Memory,
    now: Time,
}

impl Ledger {
    /// It starts at one in the morning, Pacific Time.
    fn new(edits: &[(&str, &str)]) -> Self {
        let now = "2026-01-10T01:00:15-08".parse().unwrap();
        Self { policy: try_policy(&edited(edits)).unwrap(), records: Memory::default(), now }
    }

    fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    fn transact<T>(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>, &Policy) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.records.transact(self.now, |records| work(records, &self.policy))
    }

    fn call_in(&mut self, project: &str, environment: &str, operation: &str) -> Decision {
        let bill = self.policy.bill(&format!("environments.{operation}"), &dimensions(project, environment)).unwrap();
        self.transact(|records, _| records.charge(&bill)).unwrap()
    }

    fn call(&mut self, operation: &str) -> Decision {
        self.call_in("acme", "prod", operation)
    }

    /// Each limit that is in use, as `name=used`, in order of name.
    fn used(&self) -> Vec<String> {
        let rows = self.records.usage(&self.policy, None, self.now).unwrap().0.into_iter().filter(|row| row.used > 0);
        let mut used: Vec<_> = rows.map(|row| format!("{}={}", row.limit, row.used)).collect();
        used.sort();
        used
    }
}

fn exceeded(decision: &Decision) -> Vec<&str> {
    decision.violations().map(|standing| standing.item.limit.name.as_str()).collect()
}
