//! What the promises mean for buffers and standby nodes.

use plimsoll_engine::{Engine, inspect::BufferReport};
use plimsoll_model::well_known::{SUSPENDED_TAINT, ZONE};
use plimsoll_model::{BufferStatus, MachineState, Name, Node, Pod, Power, Role, Standby, Strategy};

use super::knowledge::Drain;
use super::limits::template;
use super::safety::is_work;
use super::{Checker, Knowledge, Promise, Verdict, classes, fit};
use crate::World;
use crate::world::{CloudGroup, machine_name};

pub(super) fn is_sealed(node: &Node) -> bool {
    node.taint(SUSPENDED_TAINT).is_some()
}

/// What the group's machines take of that resource of the cloud, each suspended one as the cloud counts it.
fn drawn(group: &CloudGroup, resource: &str) -> i64 {
    let draw = group.group.draw;
    let each = group.machines.values().map(|machine| match resource {
        "cpu" if machine.asleep => 0,
        "disk" if machine.asleep || machine.state.is_dormant() => draw.disk + draw.memory,
        _ => draw.get(resource).unwrap_or(0),
    });
    each.sum()
}

/// The first of the cloud's quotas on those resources that `more` would pass.
pub(super) fn over_cloud_quota(world: &World, resources: &[&str], more: impl Fn(&str) -> i64) -> Option<String> {
    let limits = world.cloud_quotas.values().flat_map(|quota| &quota.limits);
    limits.filter(|(resource, _)| resources.contains(&resource.as_str())).find_map(|(resource, most)| {
        let used = world.groups.values().map(|group| drawn(group, resource)).sum::<i64>() + more(resource);
        let most = if resource == "cpu" { most.millis() } else { most.units() };
        (used > most).then(|| format!("the cloud's {resource} to {used} of {most}"))
    })
}

pub(super) const OF_A_NEW_MACHINE: [&str; 3] = ["cpu", "disk", "addresses"];

impl Checker {
    /// After a call has landed that takes more of those resources. Others' machines may have passed a quota unseen.
    pub(super) fn check_cloud_quotas(&self, world: &World, resources: &[&str]) -> Verdict {
        let over = over_cloud_quota(world, resources, |_| 0).filter(|_| self.foreign.is_empty());
        Promise::LimitsAreHard.unless(over.map(|over| format!("a call takes {over}")))
    }

    pub(super) fn check_sealing(&self, knows: &Knowledge, node: &Name) -> Verdict {
        let unready = knows.view.pods_on(node).find(|pod| pod.role == Role::Daemon && !pod.ready);
        let is_new = knows.view.node(node).is_some_and(|node| node.ready && !is_sealed(node));
        let complaint = unready.filter(|_| is_new).map(|pod| format!("{node} is sealed before {} is ready", pod.key));
        Promise::RunningWorkIsSafe.unless(complaint)
    }

    pub(super) fn check_suspension(&self, knows: &Knowledge, machines: &[Name]) -> Verdict {
        let unchecked = machines.iter().find(|id| knows.seals.get(machine_name(id)) != Some(&Drain::Rechecked));
        let complaint = (knows.hold(|pause| pause.removal))
            .or(unchecked.map(|id| format!("it has not listed the pods of {id} since the seal went on")));
        Promise::RunningWorkIsSafe
            .unless(complaint.map(|why| format!("leader {} suspends although {why}", knows.leader)))
    }

    pub(super) fn switched(&self, world: &World, power: Power, machines: &[Name]) -> Verdict {
        for node in machines.iter().map(|id| Name::from(machine_name(id))).filter(|_| power == Power::Suspend) {
            let victim = self
                .truth
                .pods_on(&node)
                .find(|pod| pod.role == Role::Workload)
                .map(|pod| format!("{} runs there", pod.key));
            let open =
                self.truth.node(&node).is_some_and(|node| !is_sealed(node)).then(|| "it is open to pods".to_owned());
            Promise::RunningWorkIsSafe.unless(victim.or(open).map(|why| format!("{node} is suspended while {why}")))?;
        }
        self.check_cloud_quotas(world, if power == Power::Suspend { &["disk"] } else { &["cpu"] })
    }

    pub(super) fn standby_marked(&self, world: &World, node: &Name, marks: Option<&Standby>) -> Verdict {
        let mut machines = world.groups.values().filter_map(|group| group.machines.get(node));
        let asleep = machines.any(|it| matches!(it.state, MachineState::Suspending | MachineState::Suspended));
        let opened = asleep && !marks.is_some_and(Standby::is_sealed);
        Promise::RunningWorkIsSafe.unless(opened.then(|| format!("{node} is opened to pods while it is suspended")))
    }

    /// A suspended node that the pod fits on and that the cloud has the vCPUs to resume.
    pub(super) fn sleeper_for(&self, world: &World, pod: &Pod) -> Option<Name> {
        let is_plain = !pod.shape.has_topology_rules() && self.written_off.is_empty();
        let suits = |group: &&CloudGroup| {
            fit::fits_new(&self.truth, template(group), pod)
                && over_cloud_quota(world, &["cpu"], |_| group.group.draw.cpu).is_none()
        };
        let mut machines = world.groups.values().filter(|_| is_plain).filter(suits).flat_map(|group| &group.machines);
        machines.find(|(_, machine)| machine.state == MachineState::Suspended).map(|(name, _)| name.clone())
    }

    /// In a settled cluster.
    pub(super) fn misreported_buffer(&self, world: &World, engine: &Engine) -> Option<String> {
        let stranger = self.truth.nodes().find(|node| {
            let mut machines = self.sound_groups(world).filter_map(|group| group.machines.get(&node.name));
            machines.any(|machine| machine.state == MachineState::Suspended) && !is_sealed(node)
        });
        let active_units_spread = world.buffers.keys().filter_map(|key| engine.buffer(key)).any(|report| {
            report.status.is_some_and(|status| status.provisioning_strategy == Strategy::ACTIVE)
                && report.unit.is_some_and(|unit| unit.spread.iter().any(|rule| rule.term.topology_key == ZONE))
        });
        let complaint = |key| {
            let Some(report) = engine.buffer(key) else { return Some("is not known") };
            self.buffer_complaint(world, &report, active_units_spread)
        };
        (stranger.map(|node| format!("{} is suspended and not sealed", node.name)))
            .or_else(|| world.buffers.keys().find_map(|key| Some(format!("the buffer {key} {}", complaint(key)?))))
    }

    fn buffer_complaint(&self, world: &World, report: &BufferReport<'_>, spread: bool) -> Option<&'static str> {
        let Some(status) = report.status else { return Some("has no status") };
        let (Some(shape), Some(target), units) = (report.unit, status.replicas, status.units) else {
            return status.condition(BufferStatus::READY).is_none_or(|ready| ready.status).then_some("has no target");
        };
        let standby = status.provisioning_strategy == Strategy::STANDBY;
        let unit = Pod { shape: shape.clone().into(), ..Pod::new(&Default::default(), &Default::default()) };
        let holds = |node: &Node| {
            let each = shape
                .requests
                .iter()
                .map(|(name, needs)| fit::free(node, self.truth.pods_on(&node.name), name) / needs);
            each.min()
                .filter(|_| node.standby.is_some() == standby && (standby || fit::is_open_to(node, &unit)))
                .unwrap_or(0)
        };
        let could_be_bought = || {
            let serves = |group: &CloudGroup| {
                // Active units that `spread` would take the first standby node of a zone.
                let is_alone = self.truth.nodes().all(|node| node.labels.get(ZONE) != template(group).labels.get(ZONE));
                let may_hold = !standby || (template(group).capacity.gpus() == 0 && !(spread && is_alone));
                may_hold
                    && !classes::is_reserved_against(&self.truth, group, &unit)
                    && fit::fits_new(&self.truth, template(group), &unit)
            };
            let pods_wait = self.truth.pods().filter(is_work).any(|pod| pod.state.node().is_none());
            !pods_wait
                && !shape.has_topology_rules()
                && self.growable(world, classes::asked_for(&unit), serves).is_some()
        };
        let is_excused = !self.written_off.is_empty() || self.is_held(world);
        let delayed =
            status.condition(BufferStatus::PROVISIONED).is_some_and(|it| it.message.contains("not suspended"));
        [
            (units.ready + units.suspended + units.starting + units.missing != target, "has units that do not add up"),
            (units.missing > 0 && report.shortage.is_none(), "is short with no reason"),
            (
                i64::from(units.ready + units.suspended) > self.truth.nodes().map(holds).sum(),
                "claims room that is not there",
            ),
            (!is_excused && units.starting > 0, "still waits for a node"),
            (!is_excused && units.missing > 0 && could_be_bought(), "is short although a group could grow"),
            (!is_excused && standby && units.ready > 0 && !delayed, "has a node that runs for no reason"),
        ]
        .into_iter()
        .find_map(|(holds, complaint)| holds.then_some(complaint))
    }
}
