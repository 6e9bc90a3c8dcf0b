//! The groups that can grow now, and why the others cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plimsoll_model::{Labels, Name, Shape, Time};

use crate::Obstacle;
use crate::book::Backoff;
use crate::classes::{Audience, Pool, Rank};
use crate::cluster::{ClassId, Cluster, Domain, WideRule};
use crate::fleet::{Fleet, GroupState, Template};
use crate::ledger::Ledger;
use crate::orders::Orders;
use crate::pack::worth;

/// Added to every price, so that among groups that cost nothing the least waste wins.
const WASTE_AS_TIE_BREAK: f64 = 1e-9;
/// So that a group that exists wins against its twin in another zone that does not.
const CREATION_AS_TIE_BREAK: f64 = 1.0 + 1e-7;

#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub group: Name,
    pub template: Arc<Template>,
    pub price: f64,
    pub size: u32,
    /// How often it has taken an order and delivered nothing.
    pub timeouts: u32,
    /// It has failed lately, so it may well again.
    pub suspect: bool,
    pub rank: Rank,
    pub auto_created: bool,
    /// See [`Supply::draws_units`]. Whatever its price, it comes after the others of its rank.
    pub draws_units: bool,
}

/// The lesser is tried first. Timeouts lead, or two bad priorities would take turns and a third never be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Precedence {
    timeouts: u32,
    tier: u32,
    preference: u32,
    draws_units: bool,
}

impl Offer {
    pub fn precedence(&self) -> Precedence {
        let Self { timeouts, rank: Rank { tier, preference, .. }, draws_units, .. } = *self;
        Precedence { timeouts, tier, preference, draws_units }
    }
}

type Named<'a> = (&'a Name, &'a GroupState);

/// Active units that are spread over zones, or other wide domains, and too many to leave a new one empty.
pub(crate) struct ActiveSpread {
    shape: Arc<Shape>,
    key: Name,
    domains: Vec<Domain>,
}

impl ActiveSpread {
    /// The units are seated.
    pub fn of(cluster: &Cluster, class: ClassId) -> Option<Self> {
        let (key, WideRule::Spread { counts, max_skew, .. }) = cluster.wide_rule(class)? else { return None };
        let (shape, domains) = (cluster.class(class).shape.clone(), counts.iter().map(|&(domain, _)| domain).collect());
        counts.iter().any(|&(_, count)| count > max_skew).then_some(Self { shape, key, domains })
    }

    fn is_upset_by(&self, node: &Labels) -> bool {
        node.get(&self.key).is_some_and(|value| !self.domains.contains(&Domain::of(value)))
            && self.shape.placement.selects("", node)
    }
}

/// What is known of the groups at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Supply<'a> {
    pub now: Time,
    pub fleet: &'a Fleet,
    pub ledger: &'a Ledger,
    pub orders: &'a Orders,
    /// Only groups whose machines can be suspended will do.
    pub for_standby: Option<&'a [ActiveSpread]>,
}

/// The failures that are remembered. Auto-created groups share theirs, or hundreds would each be found to fail.
pub(crate) struct Failures<'a> {
    by_group: BTreeMap<&'a Name, &'a Backoff>,
    by_pool: BTreeMap<Pool<'a>, &'a Backoff>,
}

fn pool(group: &GroupState) -> Option<Pool<'_>> {
    group.spec.template.as_ref().filter(|_| group.spec.auto_created).map(|node| Pool::of(&node.labels))
}

impl<'a> Failures<'a> {
    pub fn of(&self, name: &Name, group: &'a GroupState) -> Option<&'a Backoff> {
        let shared = (!self.by_pool.is_empty()).then(|| self.by_pool.get(&pool(group)?)).flatten();
        shared.or_else(|| self.by_group.get(name)).copied()
    }
}

impl<'a> Supply<'a> {
    pub fn failures(self) -> Failures<'a> {
        let by_group: BTreeMap<_, _> = self.orders.failures(self.now).collect();
        let mut by_pool: Vec<_> = by_group
            .iter()
            .filter_map(|(name, &backoff)| Some((pool(self.fleet.find_group(name)?)?, backoff)))
            .collect();
        by_pool.sort_by_key(|(_, backoff)| backoff.failed_at);
        Failures { by_group, by_pool: by_pool.into_iter().collect() }
    }

    /// The groups that the cloud has already, whether or not they can grow.
    pub fn existing(self) -> Vec<Offer> {
        self.offers_of(&self.failures(), self.fleet.listed_groups())
    }

    /// Those of the groups that have a template, whether or not they can grow.
    pub fn catalog_of(self, groups: &BTreeSet<&Name>) -> Vec<Offer> {
        self.offers_of(&self.failures(), groups.iter().filter_map(|name| self.fleet.named(name)))
    }

    /// Those of the groups that nothing but the limits keeps from growing.
    pub fn open_among(self, groups: &BTreeSet<&Name>) -> BTreeSet<&'a Name> {
        let (uncountable, failures) = (self.ledger.uncountable(), self.failures());
        let named = groups.iter().filter_map(|name| self.fleet.named(name));
        named
            .filter(|(name, group)| self.closed(name, group, uncountable, &failures).is_none())
            .map(|(name, _)| name)
            .collect()
    }

    /// The groups that nothing but the limits may keep from growing.
    pub fn offers(self) -> Vec<Offer> {
        self.open_offers(self.fleet.groups())
    }

    /// Those of them that may be grown for some of those pods.
    pub fn offers_for(self, cluster: &Cluster, classes: impl Iterator<Item = ClassId>) -> Vec<Offer> {
        let audience = Audience::new(classes.map(|class| (self.fleet.access(&cluster.class(class).shape), None)));
        self.open_offers(
            self.fleet
                .groups()
                .filter(|(name, group)| audience.of_group(name, &group.rank, group.spec.auto_created).next().is_some()),
        )
    }

    fn open_offers(self, groups: impl Iterator<Item = Named<'a>>) -> Vec<Offer> {
        let (uncountable, failures) = (self.ledger.uncountable(), self.failures());
        let open = groups.filter(|(name, group)| self.closed(name, group, uncountable, &failures).is_none());
        self.offers_of(&failures, open)
    }

    fn offers_of(self, failures: &Failures<'a>, groups: impl Iterator<Item = Named<'a>>) -> Vec<Offer> {
        let known = |(name, group): Named<'a>| Some((name, group, group.template.as_ref()?));
        // Groups without a price are put on the scale of those that have one.
        let rate = std::cell::LazyCell::new(|| {
            let mut rates: Vec<_> = (self.fleet.groups().filter_map(known))
                .filter_map(|(_, group, template)| Some(group.spec.price? / worth(&template.capacity)))
                .collect();
            rates.sort_by(f64::total_cmp);
            rates.get(rates.len() / 2).copied().unwrap_or(1.0)
        });
        let offer = |(name, group, template): (&Name, &'a GroupState, &Arc<Template>)| {
            let worth = worth(&template.capacity);
            let price = group.spec.price.filter(|price| *price >= 0.0).unwrap_or_else(|| *rate * worth);
            Offer {
                group: name.clone(),
                template: template.clone(),
                price: (price + WASTE_AS_TIE_BREAK * worth) * if group.unborn { CREATION_AS_TIE_BREAK } else { 1.0 },
                size: self.ledger.size_of(name),
                timeouts: failures.of(name, group).map_or(0, |backoff| backoff.timeouts),
                suspect: failures.of(name, group).is_some(),
                rank: group.rank.clone(),
                auto_created: group.spec.auto_created,
                draws_units: self.draws_units(group),
            }
        };
        groups.filter_map(known).map(offer).collect()
    }

    /// Whether a standby node there would be the first of a domain that active units then have to spread to. They would
    /// take it, so standby gains only from a second node. Alone it would be found unneeded, and bought again.
    pub(super) fn draws_units(self, group: &GroupState) -> bool {
        let spreads = self.for_standby.unwrap_or_default();
        group.template.iter().any(|node| spreads.iter().any(|spread| spread.is_upset_by(&node.class.labels)))
    }

    pub(super) fn closed(
        self,
        name: &Name,
        group: &'a GroupState,
        uncountable: Option<&Name>,
        failures: &Failures<'a>,
    ) -> Option<Obstacle> {
        let backoff = failures.of(name, group).filter(|backoff| self.now < backoff.until);
        let in_doubt =
            !group.is_read() || self.orders.deletions.unsettled().any(|call| call.whole && call.group == *name);
        (self.for_standby.and_then(|_| group.suspend_bar()).map(Obstacle::CannotSuspend))
            .or_else(|| group.rank.class.clone().zip(group.rank.bar).map(|(class, bar)| Obstacle::Barred(class, bar)))
            .or_else(|| group.unreadable.clone().map(Obstacle::Unreadable))
            .or_else(|| group.spec.options.zero_or_max.then_some(Obstacle::AllOrNothing))
            .or_else(|| in_doubt.then_some(Obstacle::NotRead))
            .or_else(|| {
                backoff.map(|backoff| Obstacle::BackedOff { until: backoff.until, error: backoff.error.clone() })
            })
            .or_else(|| uncountable.filter(|_| self.ledger.shares_a_limit(name)).cloned().map(Obstacle::Uncountable))
    }
}
