//! What the API server and the cloud do with the engine's actions.

use std::sync::Arc;

use plimsoll_engine::{Action, Notice, ObjectRef, Observation};
use plimsoll_model::{Condition, Key, Kind, Name, Object};

use super::{CloudGroup, EventKey, Occurrences, World};

impl World {
    /// Carries out an action at once, and returns the answer if it needs one.
    pub fn serve(&mut self, action: Action) -> Option<Observation> {
        self.supply_version += u64::from(matches!(action, Action::ReadSizes(_)));
        match action {
            Action::ReadGroups => {
                return Some(Observation::Groups(Ok(self.groups.values().map(|g| g.group.clone()).collect())));
            }
            Action::ReadSizes(groups) => {
                let size =
                    |name: Name| (name.clone(), Ok(self.groups.get(&name).map(CloudGroup::size).unwrap_or_default()));
                return Some(Observation::Sizes(groups.into_iter().map(size).collect()));
            }
            Action::ReadBook => return Some(Observation::Book(Ok(self.book.clone()))),
            Action::WriteBook(book) => {
                self.book = book;
                return Some(Observation::BookWritten(Ok(())));
            }
            Action::Order { id, group, count, create, .. } => {
                create.iter().for_each(|recipe| self.create_group(recipe));
                return Some(Observation::Ordered(id, self.order(&group, count)));
            }
            Action::Mark { node, marks, .. } => {
                return Some(Observation::Marked(node.key.name.clone(), self.mark(&node, marks)));
            }
            Action::ListPods(node) => {
                let pods = self.snapshot.pods_on(&node).map(|entry| entry.pod.clone()).collect();
                return Some(Observation::PodsListed(node, Ok(pods)));
            }
            Action::Evict { pod, grace, .. } => {
                return Some(Observation::Evicted(pod.key.clone(), self.evict(&pod, grace)));
            }
            Action::Shrink { id, group, shrink, .. } => {
                return Some(Observation::Shrunk(id, self.shrink(&group, &shrink)));
            }
            Action::Announce { about, notice } => self.announce(about, &notice),
            Action::QuotaStatus { name, status } => {
                self.keep_transitions(Kind::CapacityQuota, Key::cluster(name.clone()), &status.conditions);
                self.quotas.entry(name).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::ClassStatus { name, status } => {
                self.keep_transitions(Kind::ComputeClass, Key::cluster(name.clone()), &status.conditions);
                self.classes.entry(name).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::MarkStandby { node, marks, .. } => {
                return Some(Observation::StandbyMarked(node.key.name.clone(), self.mark_standby(&node, marks)));
            }
            Action::Switch { id, group, power, machines, .. } => {
                return Some(Observation::Switched(power, id, self.switch(&group, power, &machines)));
            }
            Action::FollowScales(targets) => {
                let unknown = |target| Observation::Scale(target, Err("its kind is not simulated".to_owned()));
                self.changes.extend(targets.into_iter().map(unknown));
            }
            Action::BufferStatus { key, status } => {
                self.keep_transitions(Kind::CapacityBuffer, key.clone(), &status.conditions);
                self.buffers.entry(key).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::Log(_) => {}
        }
        None
    }

    fn announce(&mut self, about: Vec<ObjectRef>, notice: &Notice) {
        self.tally.census.iter_mut().for_each(|census| census.hear(notice, about.len()));
        if self.keeps_events || notice.is_warning() {
            let (code, message, warning) = (notice.code(), Arc::<str>::from(notice.to_string()), notice.is_warning());
            about
                .into_iter()
                .for_each(|about| self.note_event(EventKey { about, code, message: message.clone(), warning }));
        }
    }

    pub(super) fn note_event(&mut self, event: EventKey) {
        let seen = self.events.entry(event).or_insert(Occurrences { first: self.now, last: self.now, count: 0 });
        (seen.last, seen.count) = (self.now, seen.count + 1);
    }

    fn keep_transitions(&mut self, kind: Kind, key: Key, conditions: &[Condition]) {
        let transitions = conditions.iter().map(|c| (c.kind.into(), c.status, c.last_transition_time)).collect();
        match self.objects.get_mut(&(kind, key)) {
            Some(Object::CapacityQuota(quota)) => quota.transitions = transitions,
            Some(Object::CapacityBuffer(buffer)) => buffer.transitions = transitions,
            Some(Object::ComputeClass(class)) => class.transitions = transitions,
            _ => {}
        }
    }
}
