//! Replaces nodes: for a lower price, for a better priority, or to make room for DaemonSet pods.
//!
//! It only buys, and notes the old nodes in the order book. Reviews then treat those as unneeded, with the new nodes as
//! room, and so a restart loses nothing.

mod plan;
mod pool;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{ClassSpec, ComputeClass, Key, Kind, Name, Time};
use rustc_hash::FxHashMap;

use self::plan::{Market, Replacement};
use self::pool::Entry;
use super::Retirement;
use super::review::Review;
use crate::readings::Urgency;
use crate::{Action, Engine, Limit, Motive, Notice, ObjectRef};

const LARGEST_SET: usize = 8;
/// How many neighbours in the pool are tried as one set.
const SET_SIZES: [usize; 5] = [1, 2, 3, 4, LARGEST_SET];
/// The plans of one search. The next one carries on from there.
const MAX_PLANS: usize = 25;
const SEARCH_EVERY: Duration = Duration::from_secs(10);
/// The API server drops events after an hour.
const RETELL_EVERY: Duration = Duration::from_mins(30);

#[derive(Debug, Default)]
pub(super) struct Replacer {
    next_search: Time,
    /// Where in the pool an unfinished pass goes on.
    resume_at: usize,
    /// Something has changed since the pass began.
    pub stirred: bool,
    /// For each node, how many of its DaemonSet pods have no room on it.
    pub cramped: FxHashMap<Name, u32>,
    /// When each class was last told that a limit holds up its migration.
    told: BTreeMap<(Name, Limit), Time>,
}

fn reference(class: &ComputeClass) -> ObjectRef {
    ObjectRef { kind: Kind::ComputeClass, key: Key::cluster(class.name.clone()), uid: class.uid.clone() }
}

impl Retirement {
    pub(super) fn find_replacements(&mut self, engine: &mut Engine, review: &mut Review) -> Vec<Replacement> {
        let moves_pods = |spec: &ClassSpec| spec.migrates || spec.ensures_daemons;
        let wanted = engine.settings.removal.min_saving.is_some()
            || engine.fleet.classes().iter().any(|class| class.spec.as_ref().is_ok_and(moves_pods));
        if !wanted || engine.pause().buying {
            return Vec::new();
        }
        if review.now < self.replacer.next_search {
            self.search_again();
            return Vec::new();
        }
        let stuck = self.stuck(engine, review);
        let cluster = &engine.snapshot.cluster;
        let pods: BTreeSet<_> =
            stuck.iter().flat_map(|&(_, id)| cluster.pods_on(id)).map(|&(class, _)| class).collect();
        if engine.fleet.open_niches(review.now, pods.into_iter().map(|class| &*cluster.class(class).shape), &[]) {
            self.search_again();
            return Vec::new();
        }
        self.replacer.next_search = review.now + SEARCH_EVERY;
        let mut market = Market::new(engine, review.now);
        let pool = self.pool(engine, review, &market, stuck);
        self.search(engine, review, &mut market, pool)
    }

    fn search_again(&mut self) {
        self.next_review.by(self.replacer.next_search.max(self.cadence.earliest()));
    }

    fn search(
        &mut self,
        engine: &mut Engine,
        review: &mut Review,
        market: &mut Market,
        mut pool: Vec<Entry>,
    ) -> Vec<Replacement> {
        let most = LARGEST_SET.max(engine.settings.removal.drain.max_drains as usize);
        let (mut found, mut plans, mut taken) = (Vec::new(), 0, 0);
        let mut at = std::mem::take(&mut self.replacer.resume_at);
        self.replacer.stirred &= at > 0;
        while at < pool.len() && plans < MAX_PLANS && taken < most {
            let window = pool[at..].iter().take(most - taken).take_while(|entry| entry.goes_with(&pool[at])).count();
            let mut best: Option<Replacement> = None;
            for set in SET_SIZES.into_iter().filter_map(|size| pool[at..at + window].get(..size)) {
                plans += 1;
                let option = market.plan(engine, review, set);
                best = option.filter(|option| best.as_ref().is_none_or(|best| option.merit > best.merit)).or(best);
            }
            let Some(best) = best else {
                self.tell_held(engine, review.now, market, &pool[at]);
                at += 1;
                continue;
            };
            let set: Vec<_> = pool.drain(at..at + best.nodes.len()).collect();
            market.commit(engine, review, &set, &best);
            pool.retain(|entry| !review.trial.receivers.contains_key(&entry.node.id));
            taken += set.len();
            found.push(best);
        }
        if found.is_empty() && (at < pool.len() || self.replacer.stirred) {
            self.replacer.resume_at = if at < pool.len() { at } else { 0 };
            self.search_again();
        }
        found
    }

    /// Names each limit that keeps a node from a better priority.
    fn tell_held(&mut self, engine: &mut Engine, now: Time, market: &Market, entry: &Entry) {
        let Some(class) = entry.rank.class.as_ref().and_then(|class| engine.fleet.classes().get(class)) else { return };
        self.replacer.told.retain(|_, at| now < *at + RETELL_EVERY);
        for (limit, shortfalls) in market.limits_against(engine, entry) {
            let told = self.replacer.told.entry((class.name.clone(), limit.clone())).or_insert_with(|| {
                let about = reference(class);
                engine
                    .out
                    .push(Action::Announce { about: vec![about], notice: Notice::MigrationHeld { limit, shortfalls } });
                now
            });
            self.next_review.by(*told + RETELL_EVERY);
        }
    }

    pub(super) fn order_replacements(&mut self, engine: &mut Engine, now: Time, replacements: Vec<Replacement>) {
        let mut counts = BTreeMap::<Name, u32>::new();
        replacements
            .iter()
            .flat_map(|found| &found.groups)
            .for_each(|group| *counts.entry(group.clone()).or_default() += 1);
        if replacements.is_empty() {
            return;
        }
        self.next_review.by(now);
        if engine.must_survey_for(now, counts.keys()) {
            self.replacer.next_search = now;
            return engine.readings.want_survey(Urgency::BeforeDeciding);
        }
        engine.orders.nodes.replaced = replacements.iter().flat_map(|found| &found.nodes).cloned().collect();
        engine.order_nodes(now, &counts);
        for Replacement { nodes, groups, motive, .. } in replacements {
            let class = match &motive {
                Motive::Saving { .. } => None,
                Motive::Priority(class) | Motive::Daemons(class) => engine.fleet.classes().get(class),
            };
            let about = class.map(reference);
            let notice = Notice::Replacing { nodes, groups, motive };
            engine.out.extend(about.map(|about| Action::Announce { about: vec![about], notice: notice.clone() }));
            engine.out.push(Action::Log(notice));
        }
    }
}
