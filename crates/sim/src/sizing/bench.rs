//! Runs trials on all cores, for a search that asks for them one at a time.
//!
//! Spare cores run what the search may ask for next. It never learns of a trial that it did not ask for, so the
//! number of cores changes how long it takes and nothing else.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Scope};
use std::time::Duration;

use serde::Serialize;

use super::Pair;
use crate::SimulationError;
use crate::outcome::seconds;

/// One simulation with buffers of those sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Trial {
    #[serde(flatten)]
    pub pair: Pair,
    #[serde(rename = "costUsd")]
    pub cost: f64,
    /// At the target's percentile.
    #[serde(rename = "waitSeconds", serialize_with = "seconds")]
    pub wait: Duration,
    /// The pods that waited longer than the target.
    #[serde(rename = "latePods")]
    pub late: usize,
    #[serde(rename = "meetsTarget")]
    pub meets: bool,
}

pub(super) type Tried = Result<Trial, SimulationError>;

/// Hands a pair to one thread, which ends when this is dropped.
type Worker = Sender<Pair>;

pub(super) struct Bench<'a> {
    idle: Vec<Worker>,
    busy: BTreeMap<Pair, Worker>,
    results: Receiver<(Pair, thread::Result<Tried>)>,
    progress: &'a dyn Fn(usize, Option<&Trial>),
    ahead: BTreeMap<Pair, Tried>,
    pub asked: BTreeMap<Pair, Trial>,
}

impl<'a> Bench<'a> {
    pub fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        run: &'scope (dyn Fn(Pair) -> Tried + Sync),
        cores: usize,
        progress: &'a dyn Fn(usize, Option<&Trial>),
    ) -> Self {
        let (report, results) = channel();
        let hire = |_| {
            let ((worker, pairs), report) = (channel(), report.clone());
            let attempt = move |pair| (pair, panic::catch_unwind(AssertUnwindSafe(|| run(pair))));
            scope.spawn(move || pairs.into_iter().map(attempt).all(|result| report.send(result).is_ok()));
            worker
        };
        let (busy, ahead, asked) = Default::default();
        Self { idle: (0..cores).map(hire).collect(), busy, results, progress, ahead, asked }
    }

    /// `next` are the pairs that may be asked for after it, the likeliest first.
    pub fn ask(&mut self, pair: Pair, next: impl IntoIterator<Item = Pair>) -> Tried {
        if let Some(&trial) = self.asked.get(&pair) {
            return Ok(trial);
        }
        let mut wanted = std::iter::once(pair).chain(next);
        let trial = loop {
            if let Some(tried) = self.ahead.remove(&pair) {
                break tried?;
            }
            self.keep_busy_with(&mut wanted);
            let (done, outcome) = self.results.recv().expect("workers last as long as the bench");
            self.idle.extend(self.busy.remove(&done));
            self.ahead.insert(done, outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)));
        };
        self.asked.insert(pair, trial);
        (self.progress)(self.asked.len(), self.cheapest());
        Ok(trial)
    }

    fn keep_busy_with(&mut self, wanted: &mut impl Iterator<Item = Pair>) {
        while !self.idle.is_empty()
            && let Some(pair) = wanted.find(|pair| self.is_untried(pair))
            && let Some(worker) = self.idle.pop()
        {
            worker.send(pair).expect("workers last as long as the bench");
            self.busy.insert(pair, worker);
        }
    }

    fn is_untried(&self, pair: &Pair) -> bool {
        !(self.asked.contains_key(pair) || self.ahead.contains_key(pair) || self.busy.contains_key(pair))
    }

    /// Of those that meet the target. A tie goes to the fewest units.
    pub fn cheapest(&self) -> Option<&Trial> {
        let meeting = self.asked.values().filter(|trial| trial.meets);
        meeting.min_by(|one, other| one.cost.total_cmp(&other.cost).then(one.pair.total().cmp(&other.pair.total())))
    }
}
