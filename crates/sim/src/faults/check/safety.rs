//! Promise 2: running work is safe.

use std::time::Duration;

use plimsoll_engine::{ObjectRef, Shrink};
use plimsoll_model::pod::SafeToEvict;
use plimsoll_model::well_known::{CPU, MEMORY};
use plimsoll_model::{MachineRef, MachineState, Name, Node, Pod, Role, Time};

use super::buffers::is_sealed;
use super::knowledge::Drain;
use super::{Checker, Knowledge, Promise, Verdict, budgets, choice, fit};
use crate::faults::view::View;
use crate::world::machine_name;

pub(super) fn is_work(pod: &&Pod) -> bool {
    pod.role == Role::Workload && pod.deleted.is_none()
}

pub(super) fn has_failed(node: &Node) -> bool {
    !node.ready && !is_sealed(node)
}

fn verdict(knows: &Knowledge, deed: impl FnOnce() -> String, complaint: Option<String>) -> Verdict {
    let complaint = knows.hold(|pause| pause.removal).or(complaint);
    Promise::RunningWorkIsSafe.unless(complaint.map(|why| format!("leader {} {} although {why}", knows.leader, deed())))
}

fn not_rechecked(knows: &Knowledge, node: &Name) -> Option<String> {
    (knows.drains.get(node) != Some(&Drain::Rechecked))
        .then(|| format!("it has not listed the pods of {node} since the taint went on"))
}

impl Checker {
    /// Why the pod must never be evicted.
    pub(super) fn protection(&self, now: Time, view: &View, pod: &Pod) -> Option<String> {
        let rules = &self.settings.removal.protections;
        let young_system_pod = pod.key.namespace == "kube-system"
            && rules.system_pods.is_some_and(|age| now < pod.created + age)
            && !view.budgets().any(|budget| budgets::covers(budget, pod));
        let why = match pod.protection.safe_to_evict {
            _ if pod.role == Role::Daemon => None,
            Some(SafeToEvict::Yes) => None,
            Some(SafeToEvict::No | SafeToEvict::OnCompletion) => Some("is not safe to evict"),
            None if pod.owner.is_none() => Some("has no controller"),
            None if rules.local_storage && pod.protection.local_storage => Some("has local storage"),
            None => young_system_pod.then_some("is a system pod with no budget"),
        };
        why.map(|why| format!("{} {why}", pod.key))
    }

    pub fn has_budget(&self, uid: &Name) -> bool {
        self.truth.pod(uid).is_some_and(|pod| self.truth.budgets().any(|budget| budgets::covers(budget, pod)))
    }

    pub(super) fn check_drain(&self, now: Time, knows: &Knowledge, name: &Name) -> Verdict {
        let view = &knows.view;
        let pods: Vec<_> = view.pods_on(name).filter(is_work).collect();
        let disabled = view.node(name).is_some_and(|node| node.scale_down_disabled);
        let complaint = (disabled.then(|| "scale-down is disabled there".to_owned()))
            .or_else(|| self.mostly_unready(now, knows))
            .or_else(|| pods.iter().find_map(|pod| self.protection(now, view, pod)))
            .or_else(|| pods.iter().find_map(|pod| spent_budget(view, pod)))
            .or_else(|| no_room_elsewhere(view, name, &pods));
        verdict(knows, || format!("begins to drain {name}"), complaint)
    }

    /// A leader cannot always tell a young node that has failed from one that is starting, so those are left out.
    /// So are those that it has seen to be going.
    fn mostly_unready(&self, now: Time, knows: &Knowledge) -> Option<String> {
        let (view, machines) = (&knows.view, || knows.sizes.values().flat_map(|size| &size.machines));
        let is_going =
            |node: &Node| machines().any(|it| it.id == node.provider_id && it.state == MachineState::Deleting);
        let failed = |node: &&Node| has_failed(node) && node.created + self.settings.nodes.startup_time < now;
        let unready = view.nodes().filter(failed).filter(|node| !is_going(node)).count();
        self.is_unhealthy(unready, view).then(|| format!("{unready} nodes are not ready"))
    }

    pub(super) fn is_mostly_unready(&self) -> bool {
        self.is_unhealthy(self.truth.nodes().filter(|node| has_failed(node)).count(), &self.truth)
    }

    fn is_unhealthy(&self, unready: usize, view: &View) -> bool {
        let rules = &self.settings.removal;
        unready > rules.ok_unready_count as usize
            && unready as f64 * 100.0 > view.nodes().count() as f64 * rules.max_unready_percent
    }

    pub(super) fn check_eviction(&self, now: Time, knows: &Knowledge, pod: &ObjectRef, grace: Duration) -> Verdict {
        let Some(pod) = self.truth.pod(&pod.uid).filter(|pod| pod.deleted.is_none()) else { return Ok(()) };
        let due = Duration::from_secs(pod.protection.grace_seconds.into()).min(self.settings.removal.drain.max_grace);
        let complaint = (self.protection(now, &self.truth, pod))
            .or_else(|| pod.state.node().and_then(|node| not_rechecked(knows, node)))
            .or_else(|| (grace < due).then(|| format!("{grace:?} is less than its grace of {due:?}")));
        verdict(knows, || format!("evicts {}", pod.key), complaint)
    }

    pub(super) fn check_shrink(&self, knows: &Knowledge, group: &Name, shrink: &Shrink) -> Verdict {
        let machines = if let Shrink::Machines(machines) = shrink { &machines[..] } else { &[] };
        let nodes: Vec<_> = machines.iter().filter_map(|machine| knows.view.node(machine_name(&machine.id))).collect();
        let complaint = (nodes.iter().find_map(|node| not_rechecked(knows, &node.name)))
            .or_else(|| self.below_minimum(knows, group, machines).filter(|_| nodes.iter().any(|node| node.ready)))
            .or_else(|| choice::not_disposable(knows, group).filter(|_| *shrink == Shrink::Group));
        verdict(knows, || format!("shrinks {group}"), complaint)
    }

    /// By the leader's last reading, less what Plimsoll has deleted since.
    fn below_minimum(&self, knows: &Knowledge, group: &Name, going: &[MachineRef]) -> Option<String> {
        let (size, least) = (knows.sizes.get(group)?, knows.group(group)?.min_size);
        let live = || size.machines.iter().filter(|machine| machine.state != MachineState::Deleting);
        let gone = live().filter(|read| self.deleted.contains(&read.id) || going.iter().any(|one| one.id == read.id));
        let left = size.target.saturating_sub(gone.count() as u32);
        let takes_more = going.iter().any(|machine| !self.deleted.contains(&machine.id));
        (takes_more && left < least).then(|| format!("that leaves {left} machines and its minimum is {least}"))
    }

    /// A pod on a node that cannot be reached never confirms its exit, but it is still given its grace period.
    pub(super) fn check_deletion(&mut self, now: Time, machine: &Name) -> Verdict {
        if !self.deleted.insert(machine.clone()) {
            return Ok(());
        }
        let node = Name::from(machine_name(machine));
        let running = |pod: &&Pod| pod.role == Role::Workload && pod.deleted.is_none_or(|grace_ends| now < grace_ends);
        let victim = self.truth.pods_on(&node).find(running);
        Promise::RunningWorkIsSafe.unless(victim.map(|pod| format!("{node} is deleted while {} runs there", pod.key)))
    }
}

/// The Eviction API would refuse, which hides the mistake but not the taint and the evictions before it.
fn spent_budget(view: &View, pod: &Pod) -> Option<String> {
    let counts = budgets::is_healthy(pod) && pod.protection.safe_to_evict != Some(SafeToEvict::Yes);
    let spent = view.budgets().find(|budget| counts && budgets::covers(budget, pod) && budget.allowed == 0)?;
    Some(format!("it has seen that the budget {} has no room for {}", spent.key, pod.key))
}

/// Only what rules out every packing: a pod that fits nowhere alone, or more in all than is free in all.
fn no_room_elsewhere(view: &View, leaving: &Name, pods: &[&Pod]) -> Option<String> {
    let open = view.nodes().filter(|node| node.name != *leaving && pods.iter().any(|pod| fit::is_open_to(node, pod)));
    let staying = |node| view.pods_on(node).filter(|pod| pod.deleted.is_none()).collect::<Vec<_>>();
    let others: Vec<_> = open.map(|node| (node, staying(&node.name))).collect();
    let homeless = pods.iter().find(|pod| {
        !others.iter().any(|(node, residents)| fit::is_open_to(node, pod) && fit::has_room(node, residents, pod))
    });
    let short = [CPU, MEMORY].into_iter().find(|resource| {
        let free = others.iter().map(|(node, residents)| fit::free(node, residents.iter().copied(), resource).max(0));
        pods.iter().map(|pod| pod.shape.requests.get(resource)).sum::<i64>() > free.sum()
    });
    (homeless.map(|pod| format!("{} fits on no other node", pod.key)))
        .or(short.map(|resource| format!("the other nodes have too little {resource} for its pods")))
}
