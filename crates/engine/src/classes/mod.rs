//! ComputeClasses: where each group stands in one, and which groups a pod may have bought for it.

mod audience;
mod matching;
mod niche;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::well_known::COMPUTE_CLASS;
use plimsoll_model::{ClassSpec, ComputeClass, Group, Name, NodeTemplate, Placement};
use rustc_hash::FxHashSet;

pub(crate) use self::audience::Audience;
pub(crate) use self::matching::Pool;
pub(crate) use self::niche::Niche;
pub(crate) use self::status::Statuses;
use crate::ClassBar;

/// Where a group stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rank {
    pub class: Option<Name>,
    /// The best of the class's priorities that it matches.
    pub priority: Option<usize>,
    /// Lower is better. Without a priority it is the last.
    pub tier: u32,
    /// Why it is never grown.
    pub bar: Option<ClassBar>,
    pub balanced: bool,
    /// Its place under the priority expander. Lower is better.
    pub preference: u32,
}

impl Rank {
    /// The class, if only pods that ask for it may have the group grown.
    pub fn reserved_for(&self) -> Option<&Name> {
        self.class.as_ref().filter(|class| *class != ComputeClass::DEFAULT)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Classes(BTreeMap<Name, ComputeClass>);

impl Classes {
    /// Returns whether more than its status changed.
    pub fn set(&mut self, class: ComputeClass) -> bool {
        let same =
            |old: &ComputeClass| (&old.uid, old.generation, &old.spec) == (&class.uid, class.generation, &class.spec);
        let changed = !self.0.get(&class.name).is_some_and(same);
        self.0.insert(class.name.clone(), class);
        changed
    }

    pub fn remove(&mut self, name: &Name) {
        self.0.remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&ComputeClass> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ComputeClass> {
        self.0.values()
    }

    pub fn spec(&self, name: &str) -> Option<&ClassSpec> {
        self.get(name)?.spec.as_ref().ok()
    }

    pub fn spec_of(&self, rank: &Rank) -> Option<&ClassSpec> {
        self.spec(rank.class.as_ref()?)
    }

    /// Each least number of nodes, with its class and perhaps its priority.
    pub fn minimums(&self) -> impl Iterator<Item = (&Name, Option<usize>, u32)> {
        let all =
            self.iter().filter_map(|class| Some((&class.name, class.spec.as_ref().ok()?))).flat_map(|(name, spec)| {
                let own =
                    spec.priorities.iter().enumerate().map(move |(index, rule)| (name, Some(index), rule.min_nodes));
                own.chain([(name, None, spec.min_nodes)])
            });
        all.filter(|&(_, _, nodes)| nodes > 0)
    }

    /// A group whose label names no existing class is an ordinary one.
    pub fn rank(&self, group: &Group, node: Option<&NodeTemplate>) -> Rank {
        let Some(node) = node else { return Rank::default() };
        let name = node.labels.get(COMPUTE_CLASS).map_or(ComputeClass::DEFAULT, Name::as_str);
        let Some(class) = self.get(name) else { return Rank::default() };
        let last = Rank { class: Some(class.name.clone()), tier: u32::MAX, ..Rank::default() };
        let spec = match &class.spec {
            Ok(spec) if matching::has_marks(node, &spec.labels, &spec.taints) => spec,
            Ok(_) => return Rank { bar: Some(ClassBar::MarksMissing), ..last },
            Err(_) => return Rank { bar: Some(ClassBar::Invalid), ..last },
        };
        let matches = spec.priorities.iter().enumerate().filter(|(_, rule)| matching::matches(rule, &group.name, node));
        match matches.min_by_key(|(_, rule)| rule.tier) {
            Some((index, rule)) => Rank { priority: Some(index), tier: rule.tier, balanced: rule.balanced, ..last },
            None => Rank { bar: (!spec.scale_up_anyway).then_some(ClassBar::NoPriority), ..last },
        }
    }
}

/// Which groups may be grown for a pod. Its selectors and tolerations still have their say.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    /// It asks for the class label, with this value if it names only one.
    asks_for_class: bool,
    pub class: Option<Name>,
    /// The auto-created groups that suit it, if any may be created for it.
    pub niche: Option<Arc<FxHashSet<Name>>>,
}

impl Access {
    pub fn of(placement: &Placement) -> Self {
        let (asks_for_class, class) = (placement.asks_for(COMPUTE_CLASS), placement.only_value(COMPUTE_CLASS).cloned());
        Self { asks_for_class, class, niche: None }
    }

    /// Another pod's niche may hold spot or Arm machines, which this one has not asked for.
    pub fn admits(&self, group: &Name, rank: &Rank, auto_created: bool) -> bool {
        let own_class = rank
            .reserved_for()
            .is_none_or(|reserved| self.asks_for_class && self.class.as_ref().is_none_or(|class| class == reserved));
        own_class && (!auto_created || self.niche.as_ref().map_or(rank.class.is_some(), |niche| niche.contains(group)))
    }
}
