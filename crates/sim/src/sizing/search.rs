//! Looks for the cheapest pair that meets a target, supposing that more units cost more and never lengthen a wait.
//!
//! The pairs that just meet it form a staircase, from all active to as few active as can do. The search finds both
//! ends, and then halves the stretches between them that could still hold something cheaper.

use std::collections::VecDeque;
use std::iter::successors;

use super::Pair;
use super::bench::Bench;
use crate::SimulationError;

/// The ends of the staircase are found whatever they take. What lies between is left alone after so many trials.
const MAX_TRIALS: usize = 80;
/// A count is narrowed down to one part in this many.
const PRECISION: u32 = 50;
/// A stretch is not worth its trials if it could save less than this share of what the buffers cost.
const LEAST_SAVING: f64 = 0.02;
/// The target is given up after so many doublings in a row that help no pod.
const FUTILE_DOUBLINGS: usize = 2;

type Found<T> = Result<T, SimulationError>;

pub(super) struct Search<'a, 'b> {
    pub bench: &'a mut Bench<'b>,
    pub formula: Pair,
    /// More active units than this can help nobody.
    pub most: u32,
    pub can_suspend: bool,
}

/// A count that fails, and one that meets the target.
#[derive(Clone, Copy)]
struct Bracket(u32, u32);

fn just_below(count: u32) -> u32 {
    count.saturating_sub((count / PRECISION).max(1))
}

impl Bracket {
    fn middle(self) -> Option<u32> {
        (self.0 < just_below(self.1)).then(|| self.0.midpoint(self.1))
    }

    /// Every count that halving it may come to, level by level.
    fn halvings(self) -> impl Iterator<Item = u32> {
        let mut brackets = VecDeque::from([self]);
        std::iter::from_fn(move || {
            loop {
                let bracket = brackets.pop_front()?;
                let Some(middle) = bracket.middle() else { continue };
                brackets.extend([Self(bracket.0, middle), Self(middle, bracket.1)]);
                return Some(middle);
            }
        })
    }
}

impl Search<'_, '_> {
    /// The answer is the bench's cheapest trial.
    pub fn run(&mut self) -> Found<()> {
        let none = self.bench.ask(Pair::default(), [self.formula])?;
        if none.meets {
            return self.bench.ask(self.formula, []).map(drop);
        }
        let all_active = Pair::active(self.formula.total());
        self.bench.ask(self.formula, [all_active, Pair::active(just_below(all_active.active))])?;
        let Some(bracket) = self.enough_active(none.late)? else { return Ok(()) };
        let last = Pair::active(self.least_near(all_active.active, bracket, Pair::active)?);
        if !self.can_suspend {
            return Ok(());
        }
        // Standby units come late and in whole nodes, so it may take more of them than of active ones.
        let ample = last.active.saturating_mul(2).max(self.formula.standby);
        let active =
            self.least_near(self.formula.active, Bracket(0, last.active), |active| Pair { active, standby: ample })?;
        let standby = self.least_near(self.formula.standby, Bracket(0, ample), |standby| Pair { active, standby })?;
        self.between(Pair { active, standby }, last, none.cost)
    }

    fn enough_active(&mut self, mut fewest_late: usize) -> Found<Option<Bracket>> {
        let most = self.most;
        let doublings = |from: u32| successors(Some(from), move |&count| (count < most).then(|| count * 2));
        let (mut failing, mut futile) = (0, 0);
        for active in doublings(self.formula.total().max(1)) {
            let next = [just_below(active)].into_iter().chain(doublings(active).take(2));
            let trial = self.bench.ask(Pair::active(active), next.map(Pair::active))?;
            if trial.meets {
                return Ok(Some(Bracket(failing, active)));
            }
            futile = if trial.late < fewest_late { 0 } else { futile + 1 };
            if futile == FUTILE_DOUBLINGS {
                break;
            }
            (failing, fewest_late) = (active, fewest_late.min(trial.late));
        }
        Ok(None)
    }

    /// As [`Self::least`]. On steady growth the formula's `guess` is right, which two trials can show.
    fn least_near(
        &mut self,
        guess: u32,
        Bracket(from, enough): Bracket,
        pair: impl Fn(u32) -> Pair + Copy,
    ) -> Found<u32> {
        let below = just_below(guess);
        if below <= from || enough < guess {
            return self.least(from, enough, pair);
        }
        if !self.bench.ask(pair(guess), [pair(below)])?.meets {
            return self.narrow(Bracket(guess, enough), pair);
        }
        if self.bench.ask(pair(below), [pair(from)])?.meets { self.least(from, below, pair) } else { Ok(guess) }
    }

    /// The least count from `from` that meets the target, where `enough` is taken to.
    fn least(&mut self, from: u32, enough: u32, pair: impl Fn(u32) -> Pair + Copy) -> Found<u32> {
        let bracket = Bracket(from, enough);
        if self.bench.ask(pair(from), bracket.halvings().map(pair))?.meets {
            Ok(from)
        } else {
            self.narrow(bracket, pair)
        }
    }

    fn narrow(&mut self, mut bracket: Bracket, pair: impl Fn(u32) -> Pair + Copy) -> Found<u32> {
        while let Some(middle) = bracket.middle() {
            let meets = self.bench.ask(pair(middle), bracket.halvings().map(pair))?.meets;
            bracket = if meets { Bracket(bracket.0, middle) } else { Bracket(middle, bracket.1) };
        }
        Ok(bracket.1)
    }

    fn between(&mut self, first: Pair, last: Pair, cost_without: f64) -> Found<()> {
        let mut stretches = VecDeque::from([(first, last)]);
        while let Some((first, last)) = stretches.pop_front().filter(|_| self.bench.asked.len() < MAX_TRIALS) {
            let Some(active) = Bracket(first.active, last.active).middle() else { continue };
            if first.standby <= last.standby {
                continue;
            }
            // No pair of the stretch is cheaper than this corner.
            let corner = Pair { active: first.active + 1, standby: last.standby };
            let corner = self.bench.ask(corner, [Pair { active, standby: last.standby }])?;
            let best = self.bench.cheapest().map_or(corner.cost, |best| best.cost);
            if corner.meets || best - corner.cost <= LEAST_SAVING * (best - cost_without).max(0.0) {
                continue;
            }
            let standby = self.least(last.standby, first.standby, |standby| Pair { active, standby })?;
            let middle = Pair { active, standby };
            stretches.extend([(first, middle), (middle, last)]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::super::bench::Trial;
    use super::*;

    /// Units come in nodes. Some must be active, and an active one is worth a few standby ones.
    fn landscape(rng: &mut ChaCha8Rng) -> impl Fn(Pair) -> Trial + Sync + use<> {
        let (per_node, least_active, needed) =
            (rng.random_range(1..5), rng.random_range(0..6), rng.random_range(6..12));
        let (worth, standby_price) = (rng.random_range(1..3), rng.random_range(0.05..0.9));
        move |pair| {
            let [active, standby] = [pair.active, pair.standby].map(|units| units.div_ceil(per_node));
            let late = (worth * needed as u32).saturating_sub(worth * active + standby)
                + u32::saturating_sub(least_active, active);
            let cost = 100.0 + f64::from(active) + f64::from(standby) * standby_price;
            Trial { pair, cost, wait: Duration::from_secs(late.into()), late: late as usize, meets: late == 0 }
        }
    }

    fn search(trial: &(impl Fn(Pair) -> Trial + Sync), cores: usize) -> (Option<Trial>, Vec<Pair>) {
        let run = |pair| Ok(trial(pair));
        std::thread::scope(|scope| {
            let mut bench = Bench::new(scope, &run, cores, &|_, _| ());
            let formula = Pair { active: 4, standby: 8 };
            Search { bench: &mut bench, formula, most: 1000, can_suspend: true }.run().unwrap();
            (bench.cheapest().copied(), bench.asked.into_keys().collect())
        })
    }

    #[test]
    fn it_comes_close_to_trying_every_pair_on_any_number_of_cores() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for round in 0..40 {
            let trial = landscape(&mut rng);
            let every = (0..50).flat_map(|active| (0..100).map(move |standby| Pair { active, standby }));
            let least = every.map(&trial).filter(|trial| trial.meets).map(|trial| trial.cost).fold(f64::MAX, f64::min);
            let (found, asked) = search(&trial, 1);
            assert!(found.unwrap().cost - 100.0 <= (least - 100.0) * 1.05, "round {round}: {found:?} against {least}");
            assert_eq!(search(&trial, 5), (found, asked), "round {round}");
        }
    }

    #[test]
    fn it_gives_up_once_more_units_stop_helping() {
        let stuck = |pair: Pair| Trial {
            pair,
            cost: 1.0,
            wait: Duration::MAX,
            late: 9 - pair.active.min(3) as usize,
            meets: false,
        };
        let (found, asked) = search(&stuck, 2);
        assert_eq!((found, asked.last()), (None, Some(&Pair::active(48))));
    }
}
