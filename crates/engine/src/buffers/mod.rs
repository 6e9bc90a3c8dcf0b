//! CapacityBuffers. A buffer's units are a class and a count, and never objects.
//!
//! Units hold no room between passes, so pods never have to push them aside. Each pass seats them afresh, where they sat
//! before if that still works, takes or buys nodes for the rest, and lifts them again.

mod pass;
mod seating;
mod status;
mod target;
mod yielding;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::Duration;

use plimsoll_model::{
    BufferStatus, CapacityBuffer, Key, Kind, Name, NamedTemplate, Object, ResourceQuota, Scale, ScaleTarget, Strategy,
    Time, UnitSource,
};

pub(crate) use self::seating::Seat;
pub(crate) use self::status::Tally;
pub(crate) use self::target::Target;
use crate::cluster::ClassId;
use crate::{Action, BufferFault, Notice, ObjectRef};

/// Pods that are bound together get one pass.
const PASS_AFTER: Duration = Duration::from_millis(25);
/// The least time from an order for pods to one for standby units.
const STANDBY_GAP: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct Tracked {
    pub buffer: CapacityBuffer,
    /// `None` until it has been worked out.
    pub target: Option<Result<Target, BufferFault>>,
    pub tally: Tally,
    pub reported: Option<BufferStatus>,
    /// The status may be out of date.
    changed: bool,
    /// The hash of the last shortage that it had an event for, and when.
    told: (u64, Time),
}

/// Like units, whichever buffers they belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Lot {
    standby: bool,
    class: ClassId,
}

#[derive(Debug, Default)]
pub(crate) struct Buffers {
    tracked: BTreeMap<Key, Tracked>,
    templates: BTreeMap<Key, NamedTemplate>,
    quotas: BTreeMap<Key, ResourceQuota>,
    /// Each that is followed, and what was last heard of it.
    scales: BTreeMap<ScaleTarget, Option<Result<Scale, String>>>,
    /// The namespaces whose targets are to be worked out again.
    stale: BTreeSet<Name>,
    /// When a schedule next changes the size of some buffer in each namespace.
    edges: BTreeMap<Name, Time>,
    /// Of buffers that are gone. The seats name them until the next pass.
    unused_classes: Vec<ClassId>,
    due: Option<Time>,
    passed: Time,
    no_pass_before: Time,
    /// What could not be bought may be possible now.
    supply_changed: bool,
    /// When units of each lot were last bought for, and how many have been in that run of purchases.
    bought: BTreeMap<Lot, (Time, u32)>,
    /// Standby nodes that were ordered sooner would arrive while the scheduler still spreads pods over new nodes.
    pods_settled_by: Time,
    /// That time as it was when standby units were first found short, so that a stream of pods cannot starve them.
    standby_postponed: Option<Time>,
    /// Where the units sat in the last pass.
    pub seats: Vec<Seat>,
    /// What waiting pods had first call on in the last pass.
    earmarks: BTreeMap<usize, i64>,
    pledge: yielding::Pledge,
    /// Idle nodes that go at once.
    pub dismissed: BTreeSet<Name>,
}

fn in_namespace<'a, T>(all: &'a BTreeMap<Key, T>, namespace: &'a Name) -> impl Iterator<Item = (&'a Key, &'a T)> {
    let first = Bound::Included(Key::new(namespace.clone(), ""));
    all.range((first, Bound::Unbounded)).take_while(move |(key, _)| key.namespace == *namespace)
}

fn reference(buffer: &CapacityBuffer) -> ObjectRef {
    ObjectRef { kind: Kind::CapacityBuffer, key: buffer.key.clone(), uid: buffer.uid.clone() }
}

impl Tracked {
    fn source(&self) -> Option<&UnitSource> {
        self.buffer.spec.as_ref().ok()?.source.as_ref()
    }

    fn strategy(&self) -> &Strategy {
        self.buffer.spec.as_ref().map_or(&Strategy::Active, |spec| &spec.strategy)
    }

    fn lot(&self) -> Option<(Lot, u32)> {
        let target = self.target.as_ref()?.as_ref().ok()?;
        Some((Lot { standby: *self.strategy() != Strategy::Active, class: target.class }, target.replicas))
    }
}

impl Buffers {
    pub fn iter(&self) -> impl Iterator<Item = &Tracked> {
        self.tracked.values()
    }

    pub fn get(&self, key: &Key) -> Option<&Tracked> {
        self.tracked.get(key)
    }

    pub fn with_active_units_of(&self, class: ClassId) -> &Key {
        let has_them = |it: &&Tracked| it.lot().is_some_and(|(lot, _)| lot == Lot { standby: false, class });
        &self.iter().find(has_them).expect("units are of some buffer").buffer.key
    }

    /// Whether a change that came no later than that has yet to get its pass.
    pub fn has_yet_to_see(&self, time: Time) -> bool {
        self.passed <= time && self.due.is_some_and(|due| due <= self.no_pass_before.max(time + PASS_AFTER))
    }

    /// Something changed that may have taken or freed room.
    pub fn stir(&mut self, now: Time) {
        if !self.tracked.is_empty() || !self.dismissed.is_empty() {
            self.call_pass(now + PASS_AFTER);
        }
    }

    /// Something changed that a purchase depends on.
    pub fn retry(&mut self, now: Time) {
        self.supply_changed = true;
        self.stir(now);
    }

    /// Nodes have been ordered for pods, which will keep the scheduler busy for that long.
    pub fn keep_standby_behind(&mut self, now: Time, scheduling: Duration) {
        self.pods_settled_by = self.pods_settled_by.max(now + scheduling.max(STANDBY_GAP));
    }

    pub fn standby_postponed_until(&self) -> Option<Time> {
        self.standby_postponed
    }

    fn call_pass(&mut self, at: Time) {
        let at = at.max(self.no_pass_before);
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn revisit(&mut self, now: Time, namespace: &Name) {
        self.stale.insert(namespace.clone());
        self.call_pass(now + PASS_AFTER);
    }

    fn revisit_if(&mut self, now: Time, namespace: &Name, concerns: impl Fn(&Tracked) -> bool) {
        if self.stale.contains(namespace)
            || in_namespace(&self.tracked, namespace).any(|(_, tracked)| concerns(tracked))
        {
            self.revisit(now, namespace);
        }
    }

    pub fn source_changed(&mut self, now: Time, source: UnitSource) {
        let (UnitSource::Template(key) | UnitSource::Workload(_, key) | UnitSource::Custom(ScaleTarget { key, .. })) =
            &source;
        self.revisit_if(now, &key.namespace, |tracked| tracked.source() == Some(&source));
    }

    /// Something that pods are defaulted from has changed in the namespace or, with an empty one, for all.
    pub fn defaults_changed(&mut self, now: Time, namespace: &Name) {
        if namespace.is_empty() {
            let all: Vec<_> = self.tracked.keys().map(|key| key.namespace.clone()).collect();
            all.iter().for_each(|namespace| self.revisit(now, namespace));
        } else {
            self.revisit_if(now, namespace, |_| true);
        }
    }

    /// Takes a CapacityBuffer, a PodTemplate or a ResourceQuota.
    pub fn set(&mut self, now: Time, object: Object, out: &mut Vec<Action>) {
        let (kind, key) = object.identity();
        match object {
            Object::CapacityBuffer(buffer) => return self.set_buffer(now, *buffer, out),
            Object::PodTemplate(template) => drop(self.templates.insert(key.clone(), *template)),
            Object::ResourceQuota(quota) => drop(self.quotas.insert(key.clone(), *quota)),
            _ => return,
        }
        self.dependency_changed(now, kind, key);
    }

    pub fn remove(&mut self, now: Time, kind: Kind, key: Key) {
        match kind {
            Kind::CapacityBuffer => return self.remove_buffer(now, &key),
            Kind::PodTemplate => drop(self.templates.remove(&key)),
            _ => drop(self.quotas.remove(&key)),
        }
        self.dependency_changed(now, kind, key);
    }

    fn dependency_changed(&mut self, now: Time, kind: Kind, key: Key) {
        match kind {
            Kind::PodTemplate => self.source_changed(now, UnitSource::Template(key)),
            _ => self.defaults_changed(now, &key.namespace),
        }
    }

    fn set_buffer(&mut self, now: Time, buffer: CapacityBuffer, out: &mut Vec<Action>) {
        let known = self.tracked.get(&buffer.key).map(|known| &known.buffer);
        let gist = |it: &CapacityBuffer| (it.uid.clone(), it.generation, it.spec.clone(), it.objection.clone());
        if known.map(gist) == Some(gist(&buffer)) {
            return;
        }
        let foreign = buffer.spec.as_ref().ok().and_then(|spec| match &spec.strategy {
            Strategy::Foreign(name) => Some(Notice::ForeignStrategy(name.clone())),
            Strategy::Active | Strategy::Standby(_) => None,
        });
        if foreign.is_some() || known.is_some_and(|known| known.uid != buffer.uid) {
            self.remove_buffer(now, &buffer.key);
        }
        let ignored = foreign.is_some();
        let notice = foreign.or(buffer.objection.clone().map(Notice::AnnotationIgnored));
        out.extend(notice.map(|notice| Action::Announce { about: vec![reference(&buffer)], notice }));
        if ignored {
            return;
        }
        self.revisit(now, &buffer.key.namespace);
        match self.tracked.get_mut(&buffer.key) {
            Some(tracked) => (tracked.buffer, tracked.changed) = (buffer, true),
            None => {
                let (tally, reported, told) = Default::default();
                self.tracked
                    .insert(buffer.key.clone(), Tracked { buffer, target: None, tally, reported, changed: true, told });
            }
        }
    }

    fn remove_buffer(&mut self, now: Time, key: &Key) {
        if let Some(tracked) = self.tracked.remove(key) {
            self.unused_classes.extend(tracked.lot().map(|(lot, _)| lot.class));
            self.revisit(now, &key.namespace);
        }
    }

    pub fn set_scale(&mut self, now: Time, target: ScaleTarget, mut scale: Result<Scale, String>) {
        let Some(known) = self.scales.get_mut(&target) else { return };
        // With no pod left to learn from, the last one stands.
        if let (Ok(scale), Some(Ok(last))) = (&mut scale, known.take()) {
            scale.template = scale.template.take().or(last.template);
        }
        *known = Some(scale);
        self.revisit(now, &target.key.namespace);
    }

    /// Whether it is known which nodes the buffers need.
    pub fn are_seated(&self) -> bool {
        self.tracked.values().all(|tracked| tracked.target.is_some())
    }

    pub fn deadline(&self) -> Option<Time> {
        self.due.into_iter().chain(self.edges.values().copied()).min()
    }
}
