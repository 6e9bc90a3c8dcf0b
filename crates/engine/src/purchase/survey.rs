//! Finds out which offers each class of pods could use.

use std::collections::BTreeSet;

use super::offers::Precedence;
use super::{Ask, Purchase, lanes};
use crate::classes::Audience;
use crate::cluster::{ClassId, Cluster, Tag};
use crate::demand::Demand;
use crate::fleet::Fleet;

impl Purchase<'_> {
    /// Tries each class on an empty node of each offer that the limits still allow. Each keeps the offers of its best
    /// precedence, and of that many `fallbacks` after it.
    pub(super) fn survey(
        &self,
        cluster: &mut Cluster,
        demand: &Demand,
        fleet: &Fleet,
        classes: &[ClassId],
        fallbacks: usize,
    ) -> (Vec<Ask>, Vec<Vec<Tag>>) {
        let ask = |&class: &ClassId| Ask {
            class,
            real: demand.unserved(class),
            coming: self.coming.get(&class).copied().unwrap_or(0),
            fits: Vec::new(),
            selects: Vec::new(),
            needs: cluster.node_needs(class),
            wide: cluster.wide_rule(class),
            has_fallback: false,
        };
        let mut asks: Vec<_> = classes.iter().map(ask).collect();
        // A node that a pod does not select may still count as a domain of its spread.
        let listener = |ask: &Ask| {
            let shape = &cluster.class(ask.class).shape;
            (fleet.access(shape), ask.wide.is_none().then_some(&shape.placement))
        };
        let audience = Audience::new(asks.iter().map(listener));
        let mut marks = vec![Vec::new(); self.offers.len()];
        let mut order: Vec<_> = (0..self.offers.len())
            .filter(|&index| {
                !classes.is_empty() && self.allowance.affordable(index) > self.offers[index].draws_units.into()
            })
            .collect();
        order.sort_by_key(|&index| self.selective.then(|| self.offers[index].precedence()));
        // For each ask, how far it has gone below its best precedence.
        let (mut levels, mut askers) = (vec![0; asks.len()], Vec::new());
        for index in order {
            let offer = &self.offers[index];
            askers.clear();
            let labels = &offer.template.class.labels;
            if self.selective {
                let admitted = audience.of_group(&offer.group, &offer.rank, offer.auto_created);
                askers.extend(admitted.flat_map(|circle| circle.content_with(labels)));
            } else {
                askers.extend(audience.circles.iter().flat_map(|circle| circle.content_with(labels)));
            }
            // A node that is too small, or too low in precedence, still counts as a domain of a spread.
            askers.retain(|&asker| asks[asker].wide.is_some() || !asks[asker].has_fallback);
            let may_use = |ask: &Ask| {
                ask.wide.is_some() || offer.template.room.copies_of(&cluster.class(ask.class).shape.requests) > 0
            };
            if !askers.iter().any(|&asker| may_use(&asks[asker])) {
                continue;
            }
            let probe = offer.template.spawn(cluster, 0);
            marks[index] = cluster.marks_on(probe);
            for &asker in &askers {
                let ask = &mut asks[asker];
                ask.selects.extend((ask.wide.is_some() && cluster.is_spread_domain(ask.class, probe)).then_some(index));
                let Ok(copies) = cluster.prospect(ask.class, probe) else { continue };
                let is_lower = |&(last, _): &(usize, u32)| self.offers[last].precedence() < offer.precedence();
                levels[asker] += usize::from(self.selective && ask.fits.last().is_some_and(is_lower));
                ask.has_fallback = levels[asker] > fallbacks;
                ask.fits.extend((!ask.has_fallback).then_some((index, copies)));
            }
            cluster.remove_node(probe);
        }
        for ask in asks.iter_mut().filter(|_| self.selective) {
            ask.fits.sort_unstable();
            ask.selects.sort_unstable();
            if let Some((key, _)) = ask.wide.as_ref().filter(|_| fallbacks > 0) {
                // A fallback is only for the domains that have nothing better.
                let place =
                    |offer: usize| (lanes::domain_of(&self.offers[offer], key), self.offers[offer].precedence());
                let places: BTreeSet<_> = ask.fits.iter().map(|&(offer, _)| place(offer)).collect();
                let is_best =
                    |(domain, level)| places.range((domain, Precedence::default())..).next() == Some(&(domain, level));
                ask.fits.retain(|&(offer, _)| is_best(place(offer)));
            }
        }
        asks.retain(|ask| !ask.fits.is_empty());
        (asks, marks)
    }
}
