//! The sizes of an active and a standby buffer: by formula, or by simulating many.

mod bench;
mod findings;
mod pair;
mod search;
mod unit;

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::time::Duration;

use plimsoll_model::{BufferStatus, Condition, Kind, Resources};

use self::bench::Bench;
pub use self::bench::Trial;
pub use self::findings::Sizing;
pub use self::pair::{Pair, Target};
use self::search::Search;
use self::unit::Unit;
use crate::scenario::MAX_PODS;
use crate::world::Census;
use crate::{Options, Outcome, Recording, Scenario, SimulationError, simulate, simulate_with};

const MAX_REFUSALS: usize = 3;
/// Long enough for the engine to judge a buffer.
const PROBE: Duration = Duration::from_mins(1);

pub struct Request {
    pub target: Target,
    /// Requests such as `cpu=4,memory=16Gi`, or the name of a workload or PodTemplate.
    pub unit: Option<String>,
    /// For the formula, in place of the steepest growth that the run has.
    pub rate: Option<f64>,
    pub cores: NonZeroUsize,
}

#[derive(Debug, thiserror::Error)]
pub enum SizingError {
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    #[error("--unit: {0}")]
    Unit(String),
    #[error(
        "no pod is created after time zero, so there is nothing to size for; give a --trace, \
         or annotate a workload with plimsoll.dev/at or plimsoll.dev/pods-per-second"
    )]
    NoDemand,
}

/// Simulates one scenario with buffers of any size.
pub struct Sizer {
    scenario: Scenario,
    options: Options,
    request: Request,
    unit: Unit,
    /// Of one unit.
    requests: Resources,
    census: Census,
    unbuffered: Trial,
}

impl Sizer {
    /// Runs the scenario once, to learn its pods.
    pub fn new(scenario: Scenario, options: Options, request: Request) -> Result<Self, SizingError> {
        let (named, requests) = match request.unit.as_deref() {
            Some(text) if text.contains('=') => (None, Some(unit::parse_requests(text).map_err(SizingError::Unit)?)),
            Some(name) => (Some(Unit::named(&scenario, name).map_err(SizingError::Unit)?), None),
            None => (None, None),
        };
        let recording = Recording { census: true, ..Recording::default() };
        let mut outcome = simulate_with(scenario.clone(), options.clone(), recording)?;
        let census = outcome.take_census().expect("it was asked for");
        let chosen =
            Unit::choose(&scenario, &census, request.target.percentile, requests).ok_or(SizingError::NoDemand)?;
        let unit = named.unwrap_or(chosen);
        let requests = unit.requests(&scenario).map_err(SizingError::Unit)?;
        let unbuffered = trial(Pair::default(), &outcome, request.target);
        Ok(Self { scenario, options, request, unit, requests, census, unbuffered })
    }

    /// The scenario with buffers of those sizes.
    pub fn simulate(&self, pair: Pair, recording: Recording<'_>) -> Result<Outcome, SimulationError> {
        simulate_with(self.scenario_with(pair), self.options.clone(), recording)
    }

    fn scenario_with(&self, pair: Pair) -> Scenario {
        let mut scenario = self.scenario.clone();
        scenario.add(self.unit.objects(pair).expect("its requests were read from the same objects"));
        scenario
    }

    /// `progress` is told the number of trials so far, and the cheapest that meets the target.
    pub fn search(&self, progress: &dyn Fn(usize, Option<&Trial>)) -> Result<Sizing, SimulationError> {
        let (target, no_standby) = (self.request.target, self.why_no_standby()?);
        let formula = match self.request.rate {
            Some(rate) => Pair::by_formula(rate, self.options.resume.most(), self.options.cold_start.most()),
            None => Pair::covering(self.census.during_resume.most, self.census.during_cold_start.most),
        };
        let formula = if no_standby.is_some() { Pair::active(formula.total()) } else { formula };
        let run = |pair| self.simulate(pair, Recording::default()).map(|outcome| trial(pair, &outcome, target));
        let (cheapest, asked) = std::thread::scope(|scope| {
            let mut bench = Bench::new(scope, &run, self.request.cores.get(), progress);
            bench.asked.insert(Pair::default(), self.unbuffered);
            Search { bench: &mut bench, formula, most: self.most_units(), can_suspend: no_standby.is_none() }.run()?;
            Ok::<_, SimulationError>((bench.cheapest().copied(), bench.asked))
        })?;

        let trials = Vec::from_iter(asked.values().copied());
        let largest = trials.last().filter(|_| cheapest.is_none());
        Ok(Sizing {
            target,
            unit: self.requests.clone(),
            pods: self.census.count(|_| true),
            larger_pods: self.census.count(|size| self.requests.copies_of(size) == 0),
            unbuffered: self.unbuffered,
            formula: asked[&formula],
            obstacles: largest.map(|largest| self.obstacles(largest)).transpose()?.unwrap_or_default(),
            manifests: cheapest.map(|trial| self.unit.manifests(trial.pair)).unwrap_or_default(),
            cheapest,
            trials,
            no_standby,
        })
    }

    /// Room for every pod at once, were each as large as the largest.
    fn most_units(&self) -> u32 {
        let units = |size: &Resources| {
            let each = self
                .requests
                .iter()
                .map(|(name, amount)| size.get(name).unsigned_abs().div_ceil(amount.unsigned_abs()));
            each.max().unwrap_or(1)
        };
        let largest = self.census.sizes.keys().map(units).max().unwrap_or(1);
        largest.saturating_mul(self.census.most_at_once.into()).min(MAX_PODS) as u32
    }

    fn why_no_standby(&self) -> Result<Option<String>, SimulationError> {
        let options = Options { duration: PROBE, ..self.options.clone() };
        Ok(complaints(&simulate(self.scenario_with(Pair { active: 0, standby: 1 }), options)?, false).next())
    }

    /// What went wrong even with the largest buffer.
    fn obstacles(&self, largest: &Trial) -> Result<Vec<String>, SimulationError> {
        let mut outcome = self.simulate(largest.pair, Recording { census: true, ..Recording::default() })?;
        let mut refusals = Vec::from_iter(outcome.take_census().into_iter().flat_map(|census| census.refusals));
        refusals.sort_by_key(|((whose, _), count)| (*whose, Reverse(*count)));
        let refusal = |((whose, reason), _): ((Kind, String), _)| match whose {
            Kind::Pod => format!("Pods could get no new node: {reason}."),
            _ => format!("The buffer could not be filled: {reason}."),
        };
        let mut causes: Vec<_> = complaints(&outcome, true).map(|complaint| format!("{complaint}.")).collect();
        causes.extend(refusals.into_iter().take(MAX_REFUSALS).map(refusal));
        let lacks_device = |size: &Resources| self.requests.others().any(|(name, _)| size.get(name) == 0);
        if let pods @ 1.. = self.census.count(lacks_device) {
            let all = self.census.count(|_| true);
            causes.push(format!("Of the {all} pods, {pods} asked for none of the unit's devices, and a taint may keep them off its nodes."));
        }
        if causes.is_empty() {
            causes
                .push("The buffer was bought in full, so its nodes do not suit those pods; try another --unit.".into());
        }
        causes.insert(
            0,
            format!("With {} active units, {} pods still waited too long.", largest.pair.active, largest.late),
        );
        Ok(causes)
    }
}

fn trial(pair: Pair, outcome: &Outcome, target: Target) -> Trial {
    let wait = target.percentile.of(&outcome.sorted_waits);
    let late = outcome.sorted_waits.len() - outcome.sorted_waits.partition_point(|&wait| wait <= target.wait);
    Trial { pair, cost: outcome.summary.cost_usd, wait, late, meets: wait <= target.wait }
}

/// The messages of buffers that are not ready, and if asked, of those that a ResourceQuota cuts short.
fn complaints(outcome: &Outcome, or_limited: bool) -> impl Iterator<Item = String> {
    let conditions = outcome.buffers().flat_map(|(_, status)| &status.conditions);
    let is_bad = move |condition: &&Condition| match condition.kind {
        BufferStatus::READY => !condition.status,
        BufferStatus::LIMITED => condition.status && or_limited,
        _ => false,
    };
    conditions.filter(is_bad).map(|condition| condition.message.clone())
}
