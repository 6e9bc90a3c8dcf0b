//! Carries changes in the fleet into the cluster, the claims and the ledger.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::well_known::{HOSTNAME, NODE_GROUP};
use plimsoll_model::{CloudError, Draw, MachineState, Name, Node, Time, format_duration};

use super::node::{NodeState, Phase};
use super::template::{self, SAMPLES, Template};
use super::{Dead, Fleet, Subject};
use crate::book::GroupRecord;
use crate::classes::Rank;
use crate::cluster::Snapshot;
use crate::demand::{Claims, Demand};
use crate::ledger::{Footprint, GroupAccount, Ledger, NodeAccount};
use crate::orders::Orders;
use crate::workloads::Daemon;
use crate::{Action, Marks};

/// An auto-created group that empties is often wanted again at once.
const KEEP_EMPTY_GROUP: Duration = Duration::from_mins(1);

/// The rest of the engine's state, for the length of one sync.
pub(crate) struct World<'a> {
    pub now: Time,
    pub snapshot: &'a mut Snapshot,
    pub demand: &'a mut Demand,
    pub ledger: &'a mut Ledger,
    pub orders: &'a mut Orders,
    pub daemons: &'a [Daemon],
    pub out: &'a mut Vec<Action>,
}

impl Fleet {
    /// Returns whether anything changed that could let a waiting pod be served.
    pub fn sync(&mut self, world: &mut World<'_>) -> bool {
        self.run_timers(world.now);
        if !(self.departed.is_empty() && self.stale_nodes.is_empty()) {
            self.stale_groups.extend(self.unreadable.iter().filter(|name| !self.groups[*name].ever_read).cloned());
        }
        for state in std::mem::take(&mut self.departed) {
            self.depart(state, world);
        }
        let mut nodes = std::mem::take(&mut self.stale_nodes);
        nodes.retain(|name| self.nodes.contains_key(name));
        nodes.iter().for_each(|name| self.classify(name, world));
        self.supply_changed |= !world.orders.touched.is_empty();
        let mut groups = std::mem::take(&mut self.stale_groups);
        groups.append(&mut world.orders.touched);
        groups.retain(|name| self.groups.contains_key(name));
        groups.iter().for_each(|name| self.relearn(name, &mut nodes, world));
        nodes.iter().for_each(|name| self.present(name, world));
        groups.iter().for_each(|name| self.reconcile(name, world));
        // A group that was forgotten just now may have come back as one that could be created.
        if self.stale_groups.iter().any(|name| self.groups.get(name).is_some_and(|group| group.unborn)) {
            self.supply_changed |= self.sync(world);
        }
        std::mem::take(&mut self.supply_changed)
    }

    fn run_timers(&mut self, now: Time) {
        while self.deadline().is_some_and(|at| at <= now)
            && let Some((_, subject)) = self.timers.pop_first()
        {
            match subject {
                Subject::Node(name) => self.stale_nodes.insert(name),
                Subject::Group(name) => {
                    self.supply_changed = true;
                    self.stale_groups.insert(name)
                }
            };
        }
    }

    fn leave_group(&mut self, state: &NodeState) {
        if let Some((name, group)) = state.group.as_ref().and_then(|name| Some((name, self.groups.get_mut(name)?))) {
            group.ready.remove(&(state.node.created, state.node.name.clone()));
            group.starting.remove(&state.node.name);
            group.berths.remove(&state.node.name);
            self.stale_groups.insert(name.clone());
        }
    }

    fn depart(&mut self, state: NodeState, world: &mut World<'_>) {
        self.leave_group(&state);
        if let Some(id) = state.id {
            let claims = world.demand.lift(&mut world.snapshot.cluster, id);
            world.demand.abandon(claims);
        }
        world.snapshot.remove_node(&state.node.name);
        world.ledger.set_node(&state.node.name, None);
        self.supply_changed = true;
    }

    /// Finds the node's group and phase.
    fn classify(&mut self, name: &Name, world: &mut World<'_>) {
        let mut state = self.nodes.remove(name).expect("only known nodes are synced");
        self.leave_group(&state);
        let machine = &state.node.provider_id.clone();
        if state.group.is_none() && self.group_of.contains_key(machine) {
            // It may have looked ready only because nothing told which devices it should have.
            (state.has_been_ready, state.birth_taints) = (false, None);
        }
        // A node whose machine has vanished stays with its group, as one that is leaving.
        state.group =
            self.group_of.get(machine).or(state.group.as_ref()).filter(|g| self.groups.contains_key(*g)).cloned();
        let group = state.group.as_ref().and_then(|name| self.groups.get_mut(name));
        let was = state.phase;
        let Some((group, group_name)) = group.zip(state.group.clone()) else {
            state.classify(world.now, &self.settings, false, None, None);
            // It may be of a group that could never be read.
            let unread = self.unreadable.iter().map(|name| &self.groups[name]).filter(|group| !group.ever_read);
            let largest = unread.map(|group| group.spec.draw).max_by_key(|draw| (draw.disk, draw.ssd));
            let own = largest.map(|draw| Draw {
                cpu: state.node.capacity.cpu,
                memory: draw.memory.max(state.node.capacity.memory),
                ..draw
            });
            state.draw = own.map(|draw| if state.is_sealed() { draw.in_transit() } else { draw });
            return self.keep(state, was, false);
        };
        let record = group.machines.get_mut(machine);
        let gone = record.as_ref().is_none_or(|record| record.state == MachineState::Deleting);
        let (running, switching) = (group.spec.draw, state.posture.is_some_and(|posture| posture.switching));
        state.draw = match record.as_ref().map(|record| &record.state) {
            _ if gone => state.draw.or(Some(if state.is_sealed() { running.in_transit() } else { running })),
            Some(MachineState::Suspended) if !switching => Some(running.suspended()),
            Some(machine) if switching || machine.is_dormant() => Some(running.in_transit()),
            _ => Some(running),
        };
        let first_seen = record.map(|record| (record.joined = true, record.since).1);
        group.berths.extend(state.posture.map(|_| name.clone()));
        let was_ready = state.has_been_ready;
        state.classify(world.now, &self.settings, gone, group.spec.template.as_ref(), group.spec.gpu_label.as_ref());
        match state.phase {
            Phase::Ready => drop(group.ready.insert((state.node.created, name.clone()))),
            Phase::Starting => drop(group.starting.insert(name.clone())),
            Phase::Unready | Phase::Standby | Phase::Resuming | Phase::Leaving => {}
        }
        state.ordered |= !state.arrived && !group.stand_ins.is_empty();
        let became_ready = state.ordered && state.has_been_ready && !was_ready;
        if let Some(ordered) = first_seen.filter(|&seen| became_ready && seen < state.node.created) {
            world.orders.nodes.latencies.started(world.now.since(ordered));
        }
        if was == Phase::Starting && state.phase == Phase::Unready && state.id.is_some() {
            let limit = format_duration(self.settings.startup_time);
            let error = CloudError::other(format!("node {name} did not become ready within {limit}"));
            world.orders.back_off(&group_name, state.startup_deadline(&self.settings), error, true, world.out);
        }
        if state.phase == Phase::Ready
            && world.orders.backoff(&group_name, world.now).is_some_and(|b| state.node.created > b.failed_at)
        {
            world.orders.edit_record(&group_name, |record| record.backoff.iter_mut().for_each(|b| b.timeouts = 0));
        }
        self.stale_groups.insert(group_name);
        self.keep(state, was, gone);
    }

    fn keep(&mut self, state: NodeState, was: Phase, machine_gone: bool) {
        if state.usable || state.phase == Phase::Starting || machine_gone {
            self.failing.remove(&state.node.name);
        } else {
            self.failing.insert(state.node.name.clone());
        }
        let timer = (state.startup_deadline(&self.settings), Subject::Node(state.node.name.clone()));
        if state.phase == Phase::Starting {
            self.timers.insert(timer);
        } else if was == Phase::Starting {
            self.timers.remove(&timer);
        }
        self.nodes.insert(state.node.name.clone(), state);
    }

    /// Rebuilds the group's template, and with it the nodes that are planned from it.
    fn relearn(&mut self, name: &Name, stale_nodes: &mut BTreeSet<Name>, world: &mut World<'_>) {
        let group = self.groups.get_mut(name).expect("only known groups are synced");
        let promised = group.spec.template.as_ref();
        let newest = group.ready.iter().rev().take(SAMPLES).map(|(_, node)| &self.nodes[node]);
        let current =
            |sample: &&NodeState| sample.node.created >= group.promised_since && template::resembles(sample, promised);
        let samples: Vec<_> = newest.filter(current).collect();
        group.learned = template::learn(&samples, promised, world.snapshot, &self.settings).or(group.learned.take());
        let rank = self.classes.rank(&group.spec, promised.or(group.learned.as_ref().map(|learned| &learned.node)));
        let rank = Rank { preference: self.priorities.place(&group.spec.name), ..rank };
        let policy = self.classes.spec_of(&rank).map(|spec| &spec.policy);
        group.options = policy.map_or_else(|| group.spec.options.clone(), |policy| policy.over(&group.spec.options));
        self.supply_changed |= rank != group.rank;
        group.rank = rank;
        let cluster = &mut world.snapshot.cluster;
        let template = Template::new(promised, group.learned.as_ref(), world.daemons, cluster, &self.settings);
        if template.as_ref() == group.template.as_deref() {
            return;
        }
        self.supply_changed = true;
        let template = template.map(Arc::new);
        group.template.clone_from(&template);
        stale_nodes.extend(group.starting.iter().cloned());
        for old in std::mem::take(&mut group.stand_ins) {
            let claims = world.demand.lift(cluster, old);
            let new = template.as_ref().map(|template| self.spawn_stand_in(cluster, template));
            cluster.remove_node(old);
            match new {
                Some(new) => world.demand.restore(world.now, cluster, new, claims),
                None => world.demand.abandon(claims),
            }
            self.groups.get_mut(name).expect("it was there above").stand_ins.extend(new);
        }
    }

    /// Shows the node to the cluster and the ledger.
    fn present(&mut self, name: &Name, world: &mut World<'_>) {
        let state = self.nodes.get_mut(name).expect("only known nodes are synced");
        let mut group = state.group.as_ref().and_then(|name| self.groups.get_mut(name));
        let template = group.as_ref().and_then(|group| group.template.clone());
        let mut claims = Claims::new();
        if let Some(id) = state.id {
            claims = world.demand.lift(&mut world.snapshot.cluster, id);
            state.expected_daemons.drain(..).for_each(|class| world.snapshot.cluster.remove_pods(class, id, 1));
        }
        let id = if state.phase == Phase::Starting {
            let mut future = Node { taints: self.settings.lasting(&state.node.taints), ..state.node.clone() };
            if let Some(template) = &template {
                future.labels = template.class.labels.merged(&future.labels);
                future.allocatable.fill_from(&template.allocatable);
            }
            world
                .snapshot
                .present_node(&future, template.as_ref().and_then(|template| template.class.attach_limits.as_ref()))
        } else if state.is_sealed() {
            let mut woken = Node { taints: self.settings.lasting(&state.node.taints), ..state.node.clone() };
            woken.labels = woken.labels.filtered(|key, _| key != HOSTNAME || state.phase == Phase::Resuming);
            world.snapshot.set_node(&woken)
        } else {
            // The node's tier says all that our own taints do, and their times would give each node its own class.
            let mut node = state.node.clone();
            node.taints.retain(|taint| !Marks::KEYS.contains(&taint.key.as_str()));
            world.snapshot.set_node(&node)
        };
        for daemon in template.iter().flat_map(|template| &template.daemons).filter(|_| state.phase == Phase::Starting)
        {
            if !world.snapshot.pods_on(name).any(|entry| daemon.owns(&entry.pod))
                && template::start_daemon(&mut world.snapshot.cluster, daemon.class, id)
            {
                state.expected_daemons.push(daemon.class);
            }
        }
        let cluster = &mut world.snapshot.cluster;
        if state.tier().is_some() && cluster.tier(id) != state.tier() {
            world.demand.agenda.scheduler_is_busy(world.now);
        }
        state.id = Some(id);
        cluster.set_tier(id, state.tier());
        cluster.set_absent(id, state.draining);
        if let Some(group) = group.as_mut().filter(|_| !std::mem::replace(&mut state.arrived, true))
            && let Some(stand_in) = group.stand_ins.pop_front()
        {
            claims.append(&mut world.demand.lift(cluster, stand_in));
            cluster.remove_node(stand_in);
        }
        if state.phase == Phase::Resuming {
            // Nodes that were ordered since would upset a spread, though they come later.
            world.demand.reinstate(cluster, id, &claims);
        } else {
            world.demand.restore(world.now, cluster, id, claims);
        }

        let actual = Footprint::of(&state.node, state.draw.unwrap_or_default());
        let looks = group.map(|group| group.footprints()).unwrap_or_default();
        let account = NodeAccount { possible: possible_looks(&actual, looks, state.phase), actual };
        world.ledger.set_node(name, Some(account).filter(|_| !state.node.is_virtual()));
        self.supply_changed = true;
    }

    /// Counts the group's machines that have no Node, and keeps one stand-in for each that should still come.
    fn reconcile(&mut self, name: &Name, world: &mut World<'_>) {
        let (now, provision_time) = (world.now, self.settings.provision_time);
        let group = self.groups.get_mut(name).expect("only known groups are synced");
        let mut census = group.census(now, provision_time);
        let disposable = group.spec.auto_created && !group.unborn && group.spec.min_size == 0;
        let empty = group.target == 0 && group.machines.is_empty() && world.orders.unseen(name, 0) == 0;
        group.empty_since = (disposable && empty).then(|| group.empty_since.unwrap_or(now));
        let disposal = group.empty_since.map(|since| since + KEEP_EMPTY_GROUP);
        census.dead.empty = disposal.is_some_and(|at| at <= now);
        if let Some(missed) = census.missed {
            let error =
                CloudError::other(format!("machines did not register within {}", format_duration(provision_time)));
            world.orders.back_off(name, missed, error, true, world.out);
        }
        let size = group.size();
        let is_read = group.verified && group.ever_read;
        let remembered = world.orders.record(name).filter(|_| !is_read).map_or(0, |record| record.size);
        if group.unborn && remembered > 0 {
            self.rumoured.insert(name.clone());
        } else {
            self.rumoured.remove(name);
        }
        let with_deleting = size + group.deleting();
        let unseen = remembered.saturating_sub(with_deleting) + world.orders.unseen(name, size);
        // The nodes of a group that was never read count by themselves already, where a label shows whose they are.
        let own_label =
            group.spec.template.iter().flat_map(|node| node.labels.iter()).find(|(key, _)| key == NODE_GROUP);
        let counted = own_label.filter(|_| !group.ever_read && group.unreadable.is_some()).map_or(0, |(key, value)| {
            let own = |state: &&NodeState| state.group.is_none() && state.node.labels.get(key) == Some(value);
            // A newer node may be someone else's, with the machine that was awaited still to come.
            let awaiting_since = world.orders.record(name).and_then(|record| record.awaiting_since);
            let is_remembered = |state: &&NodeState| awaiting_since.is_none_or(|since| state.node.created <= since);
            remembered.min(self.nodes.values().filter(own).filter(is_remembered).count() as u32)
        });
        // One that has been created for an order may have nodes before any list has it.
        let is_done = census.unregistered + unseen == 0 && !(group.unborn && size > 0);
        let forgotten = group.unlisted.map(|since| if is_done { since } else { since + provision_time });
        let keep = forgotten.is_none_or(|at| now < at);
        let account = GroupAccount {
            possible: group.footprints(),
            unregistered: census.unregistered + unseen - counted,
            size: size + unseen,
            max_size: group.spec.max_size,
        };
        if group.unborn
            && account.size + account.unregistered == 0
            && world.orders.expected_size(name, now - provision_time).is_none()
        {
            self.in_use.remove(name);
        } else {
            self.in_use.insert(name.clone());
        }
        self.supply_changed |= world.ledger.set_group(name, keep.then_some(account));
        if is_read {
            world
                .orders
                .edit_record(name, |record| (record.size, record.awaiting_since) = (with_deleting, census.newest));
        }
        let backed_off = world.orders.backoff(name, now).map(|backoff| backoff.until);
        // An order stays unsettled while its group cannot be read, but pods do not wait on it for ever.
        let ordered = world.orders.expected_size(name, now - provision_time);
        let given_up = ordered.filter(|_| group.unreadable.is_some()).map(|(_, due)| due + provision_time);
        let times =
            [census.next_deadline, backed_off, world.orders.forgets_failure(name), forgotten, given_up, disposal]
                .into_iter()
                .flatten()
                .filter(|&at| at > now);
        self.timers.extend(times.map(|at| (at, Subject::Group(name.clone()))));
        if keep && ((census.unregistered > 0 && census.missed.is_none()) || group.is_switching) {
            self.changing.insert(name.clone());
        } else {
            self.changing.remove(name);
        }
        (group.expected_since, group.vanishing) = (census.expected, census.vanishing);
        let expected = group.expected_since.iter().map(|(_, count)| count).sum::<u32>()
            + ordered.map_or(0, |(ordered, _)| ordered.saturating_sub(size));
        if census.dead == Dead::default() || group.unlisted.is_some() {
            self.dead.remove(name);
        } else {
            self.dead.insert(name.clone(), census.dead);
        }
        self.set_stand_ins(name, if keep { expected } else { 0 }, world);
        if !keep {
            self.forget(name, world);
        }
    }

    fn set_stand_ins(&mut self, name: &Name, count: u32, world: &mut World<'_>) {
        let cluster = &mut world.snapshot.cluster;
        let group = self.groups.get_mut(name).expect("only known groups are synced");
        let Some(template) = group.template.clone() else { return };
        let mut stand_ins = std::mem::take(&mut group.stand_ins);
        self.supply_changed |= stand_ins.len() != count as usize;
        for surplus in stand_ins.drain((count as usize).min(stand_ins.len())..) {
            let claims = world.demand.lift(cluster, surplus);
            world.demand.abandon(claims);
            cluster.remove_node(surplus);
        }
        stand_ins.resize_with(count as usize, || self.spawn_stand_in(cluster, &template));
        self.groups.get_mut(name).expect("it was there above").stand_ins = stand_ins;
    }

    /// Any nodes that it still has go on as unmanaged ones.
    fn forget(&mut self, name: &Name, world: &mut World<'_>) {
        self.unreadable.remove(name);
        self.rumoured.remove(name);
        self.in_use.remove(name);
        let Some(group) = self.groups.remove(name) else { return };
        // Deleting a group and creating it again must not wipe out its failures.
        let backoff = world.orders.backoff(name, world.now).filter(|_| group.spec.auto_created).cloned();
        world.orders.edit_record(name, |record| *record = GroupRecord { backoff, ..GroupRecord::default() });
        for machine in group.machines.into_keys() {
            self.group_of.remove(&machine);
            self.stale_nodes.extend(self.node_of.get(&machine).cloned());
        }
        group.recipe.into_iter().for_each(|recipe| drop(self.conceive(recipe)));
    }
}

/// A node that is starting may yet get its group's labels. Any node may get back a device whose driver is down.
fn possible_looks(actual: &Footprint, group: Vec<Footprint>, phase: Phase) -> Vec<Footprint> {
    let completed = group.into_iter().map(|look| {
        let mut possible = actual.clone();
        possible.capacity.fill_from(&look.capacity);
        if phase == Phase::Starting {
            possible.labels = look.labels.merged(&actual.labels);
        }
        possible
    });
    completed.filter(|possible| possible != actual).collect()
}
