//! Finds the classes of pods that a group may be grown for, without visiting those of other ComputeClasses, or those
//! that insist on another label.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::{Labels, Name, Placement};
use rustc_hash::FxHashMap;

use super::{Access, Rank};
use crate::cluster::{adjust, insisted_on};

/// Classes of pods, by their positions. Those with the same access are asked about once.
pub(crate) struct Audience {
    pub circles: Vec<Circle>,
    /// The circles that name each ComputeClass, and those that name none.
    by_class: FxHashMap<Option<Name>, Vec<usize>>,
}

pub(crate) struct Circle {
    pub access: Access,
    pub members: Vec<usize>,
    /// Those that insist on no label.
    easygoing: Vec<usize>,
    /// The others, by the key and value of the label that the fewest insist on.
    insistent: BTreeMap<Name, FxHashMap<Name, Vec<Insistent>>>,
}

struct Insistent {
    position: usize,
    labels: Vec<(Name, Name)>,
}

impl Circle {
    /// The members that insist on no label which such a node lacks.
    pub fn content_with(&self, node: &Labels) -> impl Iterator<Item = usize> {
        let hopeful = self.insistent.iter().filter_map(|(key, by_value)| by_value.get(node.get(key)?)).flatten();
        let content = hopeful.filter(|member| member.labels.iter().all(|(key, value)| node.get(key) == Some(value)));
        self.easygoing.iter().copied().chain(content.map(|member| member.position))
    }
}

impl Audience {
    /// A class that comes without its placement is taken to be content with any node.
    pub fn new<'a>(classes: impl Iterator<Item = (Access, Option<&'a Placement>)>) -> Self {
        let labels_of = |placement: Option<&'a Placement>| Vec::from_iter(placement.into_iter().flat_map(insisted_on));
        let classes: Vec<_> = classes.map(|(access, placement)| (access, labels_of(placement))).collect();
        let mut popularity = FxHashMap::default();
        classes.iter().flat_map(|(_, labels)| labels).for_each(|&label| _ = adjust(&mut popularity, label, 1));

        let mut audience = Self { circles: Vec::new(), by_class: FxHashMap::default() };
        let mut known = FxHashMap::default();
        for (position, (access, labels)) in classes.into_iter().enumerate() {
            let identity = (access.asks_for_class, access.class.clone(), access.niche.as_ref().map(Arc::as_ptr));
            let circle = *known.entry(identity).or_insert_with(|| audience.add_circle(access));
            let circle = &mut audience.circles[circle];
            circle.members.push(position);
            let Some(&(key, value)) = labels.iter().min_by_key(|&label| popularity[label]) else {
                circle.easygoing.push(position);
                continue;
            };
            let labels = labels.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
            let alike = circle.insistent.entry(key.clone()).or_default().entry(value.clone()).or_default();
            alike.push(Insistent { position, labels });
        }
        audience
    }

    fn add_circle(&mut self, access: Access) -> usize {
        self.by_class.entry(access.class.clone()).or_default().push(self.circles.len());
        self.circles.push(Circle { access, members: Vec::new(), easygoing: Vec::new(), insistent: BTreeMap::new() });
        self.circles.len() - 1
    }

    /// The positions of the circles that name that ComputeClass or none.
    pub fn within(&self, class: Option<&Name>) -> impl Iterator<Item = usize> {
        let named = class.and_then(|class| self.by_class.get(&Some(class.clone())));
        named.into_iter().chain(self.by_class.get(&None)).flatten().copied()
    }

    /// The circles whose access admits the group.
    pub fn of_group(&self, group: &Name, rank: &Rank, auto_created: bool) -> impl Iterator<Item = &Circle> {
        let reserved = rank.reserved_for();
        let anyone = reserved.is_none().then_some(&self.circles).into_iter().flatten();
        let own = reserved.into_iter().flat_map(|class| self.within(Some(class))).map(|circle| &self.circles[circle]);
        own.chain(anyone).filter(move |circle| circle.access.admits(group, rank, auto_created))
    }
}
