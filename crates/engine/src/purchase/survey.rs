//! Finds out which offers each class of pods could use.

use std::collections::BTreeSet;

use super::{Ask, Purchase, lanes};
use crate::classes::Access;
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
        let accesses: Vec<_> = classes.iter().map(|&class| fleet.access(&cluster.class(class).shape)).collect();
        let mut marks = vec![Vec::new(); self.offers.len()];
        for index in (0..self.offers.len()).filter(|&index| !classes.is_empty() && self.allowance.affordable(index) > 0)
        {
            let offer = &self.offers[index];
            let admits =
                |access: &Access| !self.selective || access.admits(&offer.group, &offer.rank, offer.auto_created);
            // A node that is too small still counts as a domain of a spread.
            let matters = |ask: &Ask| {
                ask.wide.is_some() || offer.template.room.copies_of(&cluster.class(ask.class).shape.requests) > 0
            };
            let askers: Vec<_> =
                asks.iter_mut().zip(&accesses).filter(|(ask, access)| matters(ask) && admits(access)).collect();
            if askers.is_empty() {
                continue;
            }
            let probe = offer.template.spawn(cluster, 0);
            marks[index] = cluster.marks_on(probe);
            for (ask, _) in askers {
                ask.fits.extend(cluster.prospect(ask.class, probe).ok().map(|copies| (index, copies)));
                ask.selects.extend((ask.wide.is_some() && cluster.is_spread_domain(ask.class, probe)).then_some(index));
            }
            cluster.remove_node(probe);
        }
        for ask in asks.iter_mut().filter(|_| self.selective) {
            let levels: BTreeSet<_> = ask.fits.iter().map(|&(offer, _)| self.offers[offer].precedence()).collect();
            let too_low = levels.into_iter().nth(fallbacks + 1);
            ask.fits.retain(|&(offer, _)| too_low.is_none_or(|too_low| self.offers[offer].precedence() < too_low));
            ask.has_fallback = too_low.is_some();
            if let Some((key, _)) = ask.wide.as_ref().filter(|_| fallbacks > 0) {
                // A fallback is only for the domains that have nothing better.
                let place =
                    |offer: usize| (lanes::domain_of(&self.offers[offer], key), self.offers[offer].precedence());
                let places: BTreeSet<_> = ask.fits.iter().map(|&(offer, _)| place(offer)).collect();
                let is_best = |(domain, level)| places.range((domain, (0, 0, 0))..).next() == Some(&(domain, level));
                ask.fits.retain(|&(offer, _)| is_best(place(offer)));
            }
        }
        asks.retain(|ask| !ask.fits.is_empty());
        (asks, marks)
    }
}
