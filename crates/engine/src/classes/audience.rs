//! Finds the classes of pods that a group may be grown for, without visiting those of other ComputeClasses.

use std::sync::Arc;

use plimsoll_model::Name;
use rustc_hash::FxHashMap;

use super::{Access, Rank};

/// Classes of pods, by their positions. Those with the same access are asked about once.
pub(crate) struct Audience {
    circles: Vec<(Access, Vec<usize>)>,
    /// The circles that name each ComputeClass, and those that name none.
    by_class: FxHashMap<Option<Name>, Vec<usize>>,
}

impl FromIterator<Access> for Audience {
    fn from_iter<I: IntoIterator<Item = Access>>(accesses: I) -> Self {
        let mut audience = Self { circles: Vec::new(), by_class: FxHashMap::default() };
        let mut known = FxHashMap::default();
        for (position, access) in accesses.into_iter().enumerate() {
            let identity = (access.asks_for_class, access.class.clone(), access.niche.as_ref().map(Arc::as_ptr));
            let circle = *known.entry(identity).or_insert_with(|| {
                audience.by_class.entry(access.class.clone()).or_default().push(audience.circles.len());
                audience.circles.push((access, Vec::new()));
                audience.circles.len() - 1
            });
            audience.circles[circle].1.push(position);
        }
        audience
    }
}

impl Audience {
    /// Those that name that ComputeClass or none, with their access.
    pub fn within(&self, class: Option<&Name>) -> impl Iterator<Item = &(Access, Vec<usize>)> {
        let named = class.and_then(|class| self.by_class.get(&Some(class.clone())));
        named.into_iter().chain(self.by_class.get(&None)).flatten().map(|&circle| &self.circles[circle])
    }

    /// Those whose access admits the group.
    pub fn of_group(&self, group: &Name, rank: &Rank, auto_created: bool) -> impl Iterator<Item = usize> {
        let reserved = rank.reserved_for();
        let anyone = reserved.is_none().then_some(&self.circles).into_iter().flatten();
        let own = reserved.into_iter().flat_map(|class| self.within(Some(class)));
        let admitted = own.chain(anyone);
        admitted.filter(move |(access, _)| access.admits(group, rank, auto_created)).flat_map(|(_, all)| all).copied()
    }
}
