//! What stands between one pod and each group.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use plimsoll_model::Name;

use super::{Obstacle, joined};
use crate::cluster::Misfit;

const UNSELECTED: Obstacle = Obstacle::Misfit(Misfit::NodeSelector);

/// Where each team has a group, nearly all groups lack a label that the pod insists on. Pods share the list of those.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacles {
    particular: Vec<(Name, Obstacle)>,
    /// Any of them with no particular obstacle lacks such a label.
    groups: Arc<[Name]>,
    unselected: usize,
}

impl Obstacles {
    /// `groups` are in order.
    pub(crate) fn new(mut particular: Vec<(Name, Obstacle)>, groups: Arc<[Name]>) -> Self {
        particular.sort_by(|one, other| one.0.cmp(&other.0));
        let of_groups = particular.chunk_by(|one, next| one.0 == next.0);
        let judged = of_groups.filter(|of_group| groups.binary_search(&of_group[0].0).is_ok()).count();
        Self { unselected: groups.len() - judged, particular, groups }
    }

    pub fn len(&self) -> usize {
        self.particular.len() + self.unselected
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// As [`Self::list`], without the groups that lack a label.
    pub fn particular(&self) -> &[(Name, Obstacle)] {
        &self.particular
    }

    /// In order of group name, with only the first few of the groups that lack a label. A group under several full
    /// limits appears once for each.
    pub fn list(&self, most_unselected: usize) -> Vec<(Name, Obstacle)> {
        let is_unselected = |group: &&Name| self.particular.binary_search_by(|(other, _)| other.cmp(group)).is_err();
        let unselected = self.groups.iter().filter(is_unselected).take(most_unselected);
        let mut all: Vec<_> =
            self.particular.iter().cloned().chain(unselected.map(|group| (group.clone(), UNSELECTED))).collect();
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    }
}

impl fmt::Display for Obstacles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("there are no node groups");
        }
        let runs = self.particular.chunk_by(|one, next| one.1 == next.1).map(|alike| (&alike[0].1, alike.len()));
        let mut counts = BTreeMap::<(bool, String), usize>::new();
        for (obstacle, groups) in runs.chain((self.unselected > 0).then_some((&UNSELECTED, self.unselected))) {
            for phrase in obstacle.phrases() {
                *counts.entry((!obstacle.is_near_miss(), phrase)).or_default() += groups;
            }
        }
        f.write_str(&joined(counts.iter().map(|((_, phrase), count)| format!("{count} {phrase}")), ", "))
    }
}
