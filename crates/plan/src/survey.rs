//! A cluster and its cloud at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plimsoll_engine::{Observation, OrderBook, Pause, WATCHED, WatchState};
use plimsoll_model::manifest::Dump;
use plimsoll_model::{
    CapacityBuffer, CloudError, CloudQuota, Group, GroupPriorities, GroupSize, Key, Kind, Menu, Name, Node, Object,
    Pod, Scale, ScaleTarget, Time,
};

#[derive(Clone, Debug, Default)]
pub struct Cloud {
    pub groups: Vec<Group>,
    pub sizes: BTreeMap<Name, Result<GroupSize, CloudError>>,
    pub quotas: Vec<CloudQuota>,
    pub menu: Option<Arc<Menu>>,
    /// No provider has said that it can create groups.
    pub menu_is_assumed: bool,
    /// No provider has said which groups can be suspended.
    pub suspension_is_assumed: bool,
}

impl Cloud {
    /// A group that only exists on paper starts empty.
    pub(crate) fn size_mut(&mut self, group: Name) -> &mut Result<GroupSize, CloudError> {
        self.sizes.entry(group).or_insert_with(|| Ok(GroupSize::default()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub now: Time,
    pub cloud: Cloud,
    pub book: OrderBook,
    /// The priority expander's, if a cluster was asked for them.
    pub priorities: Option<Result<GroupPriorities, String>>,
    /// What stands in for facts that could not be read, as sentences.
    pub assumptions: Vec<String>,
    pub(crate) objects: BTreeMap<(Kind, Key), Object>,
    pub(crate) pause: Option<Result<Pause, String>>,
    pub(crate) scales: BTreeMap<ScaleTarget, Result<Scale, String>>,
    watches: BTreeMap<Kind, WatchState>,
}

impl Survey {
    /// Its time is the dump's latest, or `now` if the dump has none.
    pub fn of_dump(dump: Dump, now: Time) -> Self {
        let objects = dump.objects.into_iter().map(|object| (object.identity(), object)).collect();
        let mut survey = Self { now: dump.latest.unwrap_or(now), objects, ..Self::default() };
        if !dump.skipped.is_empty() {
            let kinds = Vec::from_iter(dump.skipped).join(", ");
            survey.assume(format!("These kinds in the dump are taken to have no bearing: {kinds}."));
        }
        survey.fill_gaps();
        survey
    }

    /// Takes what the watches of a live cluster report.
    pub fn observe(&mut self, observation: Observation) {
        match observation {
            Observation::Changed(object) => self.insert(object),
            Observation::Deleted(kind, key) => drop(self.objects.remove(&(kind, key))),
            Observation::Watch(kind, state) => drop(self.watches.insert(kind, state)),
            Observation::Pause(pause) => self.pause = Some(pause),
            Observation::Scale(target, scale) => drop(self.scales.insert(target, scale)),
            _ => {}
        }
    }

    /// `None` until every watch has reported, and then why one of them is broken.
    pub fn readiness(&self) -> Option<Result<(), &str>> {
        let heard = self.pause.is_some() && WATCHED.iter().all(|kind| self.watches.contains_key(kind));
        let broken = self.watches.values().find_map(|state| match state {
            WatchState::Broken(cause) => Some(cause.as_str()),
            WatchState::Synced => None,
        });
        heard.then_some(broken.map_or(Ok(()), Err))
    }

    /// What its buffers follow, together with any among the `supposed` objects. The scales of others are forgotten.
    pub fn scale_targets<'a>(&mut self, supposed: impl Iterator<Item = &'a Object>) -> BTreeSet<ScaleTarget> {
        let target = |object: &Object| as_buffer(object)?.scale_target().cloned();
        let targets: BTreeSet<_> =
            self.all(Kind::CapacityBuffer).filter_map(target).chain(supposed.filter_map(target)).collect();
        self.scales.retain(|target, _| targets.contains(target));
        targets
    }

    pub fn has_scale(&self, target: &ScaleTarget) -> bool {
        self.scales.contains_key(target)
    }

    pub(crate) fn insert(&mut self, object: Object) {
        self.objects.insert(object.identity(), object);
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let from = self.objects.range((kind, Key::default())..);
        from.take_while(move |((other, _), _)| *other == kind).map(|(_, object)| object)
    }

    pub(crate) fn lacks(&self, kind: Kind) -> bool {
        self.all(kind).next().is_none()
    }

    pub(crate) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.all(Kind::Pod).filter_map(|object| if let Object::Pod(pod) = object { Some(&**pod) } else { None })
    }

    pub(crate) fn pod(&self, key: &Key) -> Option<&Pod> {
        if let Object::Pod(pod) = self.objects.get(&(Kind::Pod, key.clone()))? { Some(pod) } else { None }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all(Kind::Node).filter_map(|object| if let Object::Node(node) = object { Some(&**node) } else { None })
    }

    pub(crate) fn edit_pods(&mut self, mut edit: impl FnMut(&mut Pod)) {
        for object in self.objects.values_mut() {
            if let Object::Pod(pod) = object {
                edit(pod);
            }
        }
    }

    pub(crate) fn assume(&mut self, assumption: impl Into<String>) {
        let assumption = assumption.into();
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }
}

fn as_buffer(object: &Object) -> Option<&CapacityBuffer> {
    if let Object::CapacityBuffer(buffer) = object { Some(buffer) } else { None }
}

pub(crate) fn controller_of(pod: &Pod) -> Option<(Kind, Key)> {
    let owner = pod.owner.as_ref()?;
    Some((owner.kind?, Key::new(pod.key.namespace.clone(), owner.name.clone())))
}

/// What a user would call the pod's workload. A Deployment shows in the name of its ReplicaSet.
pub(crate) fn workload_of(pod: &Pod) -> (Kind, Key) {
    let Some((kind, key)) = controller_of(pod) else { return (Kind::Pod, pod.key.clone()) };
    let hash = pod.labels.get(TEMPLATE_HASH).filter(|_| kind == Kind::ReplicaSet);
    match hash.and_then(|hash| key.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
        Some(name) => (Kind::Deployment, Key::new(key.namespace.clone(), name)),
        None => (kind, key),
    }
}

pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
