//! Hands each observation to the phases that it concerns. Nothing is decided here.

use plimsoll_model::{
    Admission, CloudError, GroupSize, Key, Kind, MachineState, Name, Object, OrderOutcome, Role, Time, UnitSource,
};

use super::Engine;
use crate::cluster::PodChange;
use crate::fleet::Fleet;
use crate::readings::Urgency;
use crate::retire::Cause;
use crate::{Action, Notice, Observation, Pause, WATCHED};

impl Engine {
    pub fn observe(&mut self, now: Time, observation: Observation) {
        match observation {
            Observation::Changed(object) => self.changed(now, object),
            Observation::Deleted(kind, key) => self.deleted(now, kind, key),
            Observation::Watch(kind, state) => self.watches.extend(WATCHED.contains(&kind).then_some((kind, state))),
            Observation::CloudChanged(Some(group)) if self.fleet.find_group(&group).is_some() => {
                self.readings.want_sizes([group]);
            }
            Observation::CloudChanged(_) => self.readings.want_survey(Urgency::Routine),
            Observation::Menu(menu) => {
                self.fleet.set_menu(now, menu);
                self.conceive_ordered(now);
                self.retry(now);
            }
            Observation::Groups(groups) => {
                let error = groups.map(|groups| self.fleet.set_groups(now, groups)).err();
                self.readings.groups_read(error, &self.fleet);
                self.readings.finish_survey(now, false);
            }
            Observation::Sizes(sizes) => self.sizes_read(now, sizes),
            Observation::Book(Ok(book)) => {
                if self.orders.is_foreign(&book) {
                    self.retirement.interrupt();
                    self.standby.interrupt();
                }
                self.orders.load(book);
                self.standby.touch_all();
                self.conceive_ordered(now);
                if self.orders.active_groups().any(|group| self.fleet.find_group(group).is_none()) {
                    self.readings.distrust_listing();
                }
                // Orders that another leader has struck from the book show only in sizes read after it.
                self.fleet.distrust_sizes();
                self.readings.want_survey(Urgency::BeforeDeciding);
            }
            Observation::Book(Err(cause)) | Observation::BookWritten(Err(cause)) => self.orders.lose_access(now, cause),
            Observation::BookWritten(Ok(())) => self.book_written = true,
            Observation::CloudQuotas(quotas) => {
                self.ledger.set_cloud_quotas(quotas);
                self.retry(now);
            }
            Observation::Scale(target, scale) => self.buffers.set_scale(now, target, scale),
            Observation::StandbyMarked(node, outcome) => self.standby.marked(now, &node, outcome),
            Observation::Switched(power, id, outcome) => self.switched(power, id, outcome),
            Observation::Pause(pause) => self.set_pause(now, pause),
            Observation::Priorities(priorities) => {
                self.priorities = Some(priorities.map(|priorities| self.fleet.set_priorities(priorities)));
            }
            Observation::Marked(node, outcome) => self.retirement.marked(now, &node, outcome),
            Observation::PodsListed(node, pods) => {
                let asked = self.listings.remove(&node);
                self.standby.listed(&node, asked, &pods);
                self.retirement.listed(&node, asked, pods);
            }
            Observation::Evicted(pod, outcome) => self.retirement.evicted(now, pod, outcome, &mut self.out),
            Observation::Shrunk(id, outcome) => self.retiring(|phase, engine| phase.shrunk(engine, now, id, outcome)),
            Observation::Ordered(id, outcome) => {
                let group = self.orders.group_of(id);
                if group.and_then(|group| self.fleet.find_group(group)).is_some_and(|group| group.unborn) {
                    self.readings.want_survey(Urgency::Routine);
                }
                self.readings.want_sizes(group.cloned());
                // An order that is simply accepted frees nothing. Only pods that wait for a probe have cause to hurry.
                let is_news = outcome != OrderOutcome::Accepted || self.orders.failures(now).next().is_some();
                self.orders.answer(now, id, outcome, &mut self.out);
                if is_news && self.demand.agenda.has_parked() {
                    self.demand.agenda.retry_at_once(now);
                }
            }
        }
    }

    fn sizes_read(&mut self, now: Time, sizes: Vec<(Name, Result<GroupSize, CloudError>)>) {
        let machines = sizes.iter().filter_map(|(_, size)| size.as_ref().ok()).map(|size| size.machines.len()).sum();
        let (began, listed) = (self.readings.sizes_read(machines), self.readings.is_listing_current());
        for (group, size) in sizes {
            let soundness = |fleet: &Fleet| fleet.find_group(&group).map(|it| (it.is_read(), it.unreadable.is_some()));
            let before = soundness(&self.fleet);
            let read = self.fleet.set_size(now, &group, size, listed, &mut self.orders, &mut self.out);
            let Some((size, changed)) = read else { continue };
            self.orders.settle(now, &group, size, began, &mut self.out);
            let fleet = &self.fleet;
            let is = |machine: &Name, state| fleet.machine_state(&group, machine) == Some(&state);
            let suspended = self.orders.suspensions.settle(&group, began.0, |id| is(id, MachineState::Running));
            let resumed = self.orders.resumes.settle(&group, began.0, |id| is(id, MachineState::Suspended));
            // A survey may have changed the group itself, which concerns all its standby nodes.
            let whole = !self.standby.is_empty() && (self.readings.is_surveying() || soundness(fleet) != before);
            let all = fleet.find_group(&group).filter(|_| whole).into_iter().flat_map(|it| it.machines.keys());
            let machines = suspended.iter().chain(resumed).flat_map(|call| &call.machines).chain(&changed).chain(all);
            machines.filter_map(|id| fleet.node_of(id)).for_each(|node| self.standby.touch(node));
            if self.orders.deletions.settle(&group, began.0, |id| fleet.is_alive(id)).iter().any(|call| call.whole) {
                self.readings.want_survey(Urgency::BeforeDeciding);
                self.retry(now);
            }
        }
        self.readings.finish_survey(now, true);
    }

    /// Something changed that may let more be bought.
    fn retry(&mut self, now: Time) {
        self.demand.agenda.retry(now);
        self.buffers.retry(now);
    }

    /// An order counts against the limits even if its group is not there yet.
    fn conceive_ordered(&mut self, now: Time) {
        self.orders.recipes().for_each(|recipe| self.fleet.expect_group(now, recipe.clone()));
    }

    fn set_pause(&mut self, now: Time, pause: Result<Pause, String>) {
        if let Some(&pause) = pause.as_ref().ok().filter(|&&pause| pause != self.pause()) {
            self.out.push(Action::Log(Notice::Paused(pause)));
            self.demand.agenda.retry_at_once(now);
            self.buffers.retry(now);
            self.standby.touch_all();
            self.retirement.stir(now);
        }
        self.pause = Some(pause);
    }

    fn changed(&mut self, now: Time, object: Object) {
        match object {
            Object::Pod(pod) => {
                let change = self.snapshot.set_pod(*pod);
                self.track(now, change);
            }
            Object::Node(node) => {
                self.retirement.track_node(now, &node);
                let name = node.name.clone();
                if self.fleet.set_node(now, *node) {
                    self.readings.want_sizes(self.fleet.unsettled_groups(true).cloned());
                }
                self.standby.track_node(now, &mut self.fleet, &name);
                if self.standby.get(&name).is_some_and(|berth| berth.is_waking()) {
                    self.readings.want_sizes(self.fleet.node(&name).and_then(|state| state.group.clone()));
                }
            }
            Object::CapacityQuota(quota) => {
                if self.quotas.set(*quota, &mut self.ledger) {
                    self.retry(now);
                    self.retirement.stir(now);
                }
            }
            Object::ComputeClass(class) => self.fleet.set_class(now, *class),
            Object::DisruptionBudget(budget) => self.retirement.set_budget(now, *budget),
            Object::Workload(workload) => {
                let source = UnitSource::Workload(workload.kind, workload.key.clone());
                if self.workloads.set(*workload) {
                    self.buffers.source_changed(now, source);
                    self.retirement.review_for(now, Cause::Churn);
                }
            }
            Object::LimitRange(_) | Object::PriorityClass(_) | Object::RuntimeClass(_) => {
                self.buffers.defaults_changed(now, &object.identity().1.namespace);
                self.workloads.set_admission(object);
            }
            Object::CapacityBuffer(_) | Object::PodTemplate(_) | Object::ResourceQuota(_) => {
                self.buffers.set(now, object, &mut self.out);
            }
            other => {
                match &other {
                    Object::CsiNode(node) => self.fleet.touch_node(&node.metadata.name),
                    Object::VolumeClaim(claim) => self.buffers.defaults_changed(now, &claim.metadata.namespace),
                    Object::PersistentVolume(volume) => {
                        volume
                            .spec
                            .claim_ref
                            .iter()
                            .for_each(|claim| self.buffers.defaults_changed(now, &claim.namespace));
                    }
                    _ => {}
                }
                self.snapshot.apply(other);
                self.retirement.stir(now);
            }
        }
    }

    fn deleted(&mut self, now: Time, kind: Kind, key: Key) {
        if kind != Kind::Pod {
            self.retirement.stir(now);
        }
        match kind {
            Kind::ComputeClass => self.fleet.remove_class(now, &key.name),
            Kind::DisruptionBudget => self.retirement.remove_budget(&key),
            Kind::Pod => {
                let change = self.snapshot.remove_pod(&key);
                self.track(now, change);
            }
            Kind::Node => {
                self.retirement.forget_node(&key.name);
                self.standby.forget_node(&key.name);
                self.readings.want_sizes(self.fleet.remove_node(now, &key.name));
            }
            Kind::CapacityQuota => {
                self.quotas.remove(&key.name, &mut self.ledger);
                self.retry(now);
            }
            Kind::CapacityBuffer | Kind::PodTemplate | Kind::ResourceQuota => self.buffers.remove(now, kind, key),
            _ if kind.is_workload() => {
                self.buffers.source_changed(now, UnitSource::Workload(kind, key.clone()));
                self.workloads.remove(kind, key);
            }
            _ if Admission::KINDS.contains(&kind) => {
                self.buffers.defaults_changed(now, &key.namespace);
                self.workloads.remove(kind, key);
            }
            _ => self.snapshot.remove(kind, &key),
        }
    }

    pub(super) fn track(&mut self, now: Time, changes: impl IntoIterator<Item = PodChange>) {
        for change in changes {
            self.demand.track(now, &mut self.snapshot, &change);
            self.workloads.track(&change);
            self.retirement.track_pod(now, &change, &self.snapshot);
            self.buffers.stir(now);
            for pod in change.before.iter().chain(&change.after).map(|entry| &entry.pod) {
                let Some(node) = pod.state.node() else { continue };
                self.standby.touch(node);
                if pod.role == Role::Workload {
                    self.fleet.note_use(node);
                }
            }
            let resident = |entry: &Option<crate::cluster::PodEntry>| {
                entry.as_ref().filter(|entry| entry.pod.role != Role::Workload)?.pod.state.node().cloned()
            };
            let (before, after) = (resident(&change.before), resident(&change.after));
            if before != after {
                before.iter().chain(&after).for_each(|node| self.fleet.touch_node(node));
            }
        }
    }
}
