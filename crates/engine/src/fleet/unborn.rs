//! Groups that could be created. Each is kept as an empty group, so limits, back-offs and plans treat it as any other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{ComputeClass, Group, Menu, Name, Recipe, Shape, Time};
use rustc_hash::FxHashSet;

use super::{Fleet, GroupState};
use crate::CreationSettings;
use crate::classes::{Access, Classes, Niche};

/// A niche that no pod has needed for this long is forgotten.
const KEEP_NICHE: Duration = Duration::from_hours(24);

#[derive(Debug, Default)]
pub(super) struct Nursery {
    pub settings: CreationSettings,
    menu: Option<Arc<Menu>>,
    /// Its groups, and when it was last needed.
    niches: BTreeMap<Niche, (Arc<FxHashSet<Name>>, Time)>,
}

impl Fleet {
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    pub fn menu(&self) -> Option<&Menu> {
        self.nursery.menu.as_deref()
    }

    pub fn set_menu(&mut self, now: Time, menu: Arc<Menu>) {
        self.nursery.menu = Some(menu);
        self.close_niches(now, |_, _| true);
    }

    pub fn set_class(&mut self, now: Time, class: ComputeClass) {
        let name = class.name.clone();
        if self.classes.set(class) {
            self.class_changed(now, &name);
        }
    }

    pub fn remove_class(&mut self, now: Time, name: &Name) {
        self.classes.remove(name);
        self.class_changed(now, name);
    }

    fn class_changed(&mut self, now: Time, name: &Name) {
        self.close_niches(now, |niche, _| niche.class.as_ref().map_or(ComputeClass::DEFAULT, Name::as_str) == name);
        let affected = |group: &GroupState| group.rank.class.as_ref().is_none_or(|class| class == name);
        self.stale_groups.extend(self.groups.iter().filter(|(_, group)| affected(group)).map(|(name, _)| name.clone()));
        self.supply_changed = true;
    }

    fn close_niches(&mut self, now: Time, closes: impl Fn(&Niche, Time) -> bool) {
        let closed: Vec<_> = self.nursery.niches.extract_if(.., |niche, (_, needed)| closes(niche, *needed)).collect();
        closed.iter().flat_map(|(_, (groups, _))| groups.iter()).for_each(|name| self.withdraw_unwanted(now, name));
        self.supply_changed |= !closed.is_empty();
    }

    /// A group that is in no open niche is never created again.
    fn withdraw_unwanted(&mut self, now: Time, name: &Name) {
        let is_wanted = self.nursery.niches.values().any(|(open, _)| open.contains(name));
        if let Some(group) = self.groups.get_mut(name).filter(|_| !is_wanted) {
            group.recipe = None;
            group.unlisted = group.unlisted.or(group.unborn.then_some(now));
            self.stale_groups.insert(name.clone());
        }
    }

    /// So that an order which creates the group can be counted.
    pub fn expect_group(&mut self, now: Time, recipe: Recipe) {
        let name = self.conceive(recipe);
        self.withdraw_unwanted(now, &name);
    }

    fn niche_of(&self, shape: &Shape, access: &Access) -> Option<Niche> {
        self.menu().and_then(|_| Niche::of_pod(shape, access, &self.classes, self.nursery.settings))
    }

    pub fn access(&self, shape: &Shape) -> Access {
        let mut access = Access::of(&shape.placement);
        access.niche = self
            .niche_of(shape, &access)
            .map(|niche| self.nursery.niches.get(&niche).map(|(groups, _)| groups.clone()).unwrap_or_default());
        access
    }

    /// The groups that could be created for those pods are on offer from the next sync. Returns whether any is new.
    pub fn open_niches<'a>(&mut self, now: Time, pods: impl Iterator<Item = &'a Shape>, classes: &[Name]) -> bool {
        let Some(menu) = self.nursery.menu.clone() else { return false };
        let of_pods = pods.filter_map(|shape| self.niche_of(shape, &Access::of(&shape.placement)));
        let niches: Vec<_> = of_pods.chain(classes.iter().map(Niche::of_class)).collect();
        let mut opened = false;
        for niche in niches {
            if let Some((_, needed)) = self.nursery.niches.get_mut(&niche) {
                *needed = now;
                continue;
            }
            let recipes = niche.recipes(&menu, &self.classes, self.nursery.settings);
            let groups = recipes.into_iter().map(|recipe| self.conceive(recipe)).collect();
            self.nursery.niches.insert(niche, (Arc::new(groups), now));
            opened = true;
        }
        self.close_niches(now, |_, needed| needed + KEEP_NICHE < now);
        opened
    }

    /// Whether the group is one that would be created for the class with no pod in mind.
    pub fn is_plain_for(&self, class: &Name, group: &Name) -> bool {
        self.nursery.niches.get(&Niche::of_class(class)).is_some_and(|(groups, _)| groups.contains(group))
    }

    /// Returns the group's name. One that the menu does not allow has no template, so its orders cannot be counted.
    pub(super) fn conceive(&mut self, recipe: Recipe) -> Name {
        let wanted = recipe.node_group();
        let name = wanted.metadata.name.clone();
        let group = self
            .groups
            .entry(name.clone())
            .or_insert_with(|| Box::new(GroupState { unborn: true, verified: true, ..GroupState::default() }));
        if group.unborn {
            let resolved = self.nursery.menu.as_ref().and_then(|menu| wanted.resolve(&menu.catalog).ok());
            group.spec =
                resolved.unwrap_or_else(|| Group { name: name.clone(), auto_created: true, ..Group::default() });
            group.unlisted = None;
        }
        group.recipe = Some(recipe);
        self.stale_groups.insert(name.clone());
        name
    }
}
