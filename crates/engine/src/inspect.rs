//! Questions to an engine. None of them changes what it decides.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::{
    BufferStatus, CapacityBuffer, CapacityQuota, ClassStatus, ComputeClass, Group, Key, Name, Node, Pod, PodState,
    QuotaStatus, Role, Shape, Time,
};

use crate::classes::Access;
use crate::cluster::{NodeClass, PodId, Tier};
use crate::fleet::GroupState;
use crate::{BufferFault, Engine, Latencies, Limit, Obstacle, PodBlock, Shortfall, StayReason, WaitReason};

/// What is to become of a pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Outlook {
    Runs(Name),
    /// The scheduler is making room for it on that node.
    Nominated(Name),
    Terminating,
    Gated,
    /// It waits for one node in particular, so no other is bought for it.
    Daemon,
    /// It causes no purchase before then.
    TooYoung(Time),
    /// Neither the scheduler nor the engine has come to it yet.
    Undecided,
    HasRoom(Name),
    /// Room is held for it on a node of that group that is not ready yet.
    NodeComing(Name),
    /// Room is held for it on that standby node, which is not open yet.
    Resuming(Name),
    Waits(Arc<WaitReason>),
}

/// Where a pod would be once its node is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Node(Name),
    /// One that has been ordered to replace its own.
    NewNode,
    Nowhere,
    /// Its priority is so low that it is owed no room.
    Expendable,
    GoesWithNode,
    /// It is left to end.
    Finishes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub pod: Key,
    pub to: Destination,
    /// Why it may not be evicted.
    pub block: Option<PodBlock>,
}

#[derive(Clone, Copy, Debug)]
pub struct NodeReport<'a> {
    pub node: &'a Node,
    pub group: Option<&'a Group>,
    /// Its machine is in a group, and is not being deleted.
    pub has_machine: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct GroupReport<'a> {
    pub group: &'a Group,
    /// With the machines on order.
    pub size: u32,
    /// The labels and taints of its next node.
    pub looks: Option<&'a NodeClass>,
}

#[derive(Clone, Debug)]
pub struct ClassGroup<'a> {
    pub report: GroupReport<'a>,
    /// The index of the best priority that it matches.
    pub priority: Option<usize>,
    /// Those that have registered.
    pub nodes: u32,
    /// What keeps it from growing, whatever the pod.
    pub obstacles: Vec<Obstacle>,
}

#[derive(Clone, Debug)]
pub struct BufferReport<'a> {
    pub buffer: &'a CapacityBuffer,
    pub status: Option<&'a BufferStatus>,
    /// Why it is not ready for provisioning.
    pub fault: Option<BufferFault>,
    pub unit: Option<&'a Shape>,
    /// What a percentage is of.
    pub workload_replicas: Option<u32>,
    /// A window of its schedule is open.
    pub scheduled: bool,
    /// How many of its units each node holds.
    pub nodes: Vec<(&'a Node, u32)>,
    /// How many wait for each group's machines to register.
    pub coming: Vec<(&'a Name, u32)>,
    /// Why some are missing.
    pub shortage: Option<&'a Arc<WaitReason>>,
}

impl Engine {
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.snapshot.pods().map(|entry| &entry.pod)
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.snapshot.pods_on(node).map(|entry| &entry.pod)
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        Some(&self.snapshot.pod(self.snapshot.find_pod(key)?).pod)
    }

    pub fn outlook(&self, now: Time, key: &Key) -> Option<Outlook> {
        let id = self.snapshot.find_pod(key)?;
        let pod = &self.snapshot.pod(id).pod;
        Some(match &pod.state {
            _ if pod.deleted.is_some() => Outlook::Terminating,
            PodState::Bound(node) => Outlook::Runs(node.clone()),
            PodState::Nominated(node) => Outlook::Nominated(node.clone()),
            PodState::Gated => Outlook::Gated,
            _ if pod.role != Role::Workload => Outlook::Daemon,
            _ => match self.wait_reasons().find(|(waiting, _)| *waiting == key) {
                Some((_, reason)) => Outlook::Waits(reason.clone()),
                None => (self.room_held_for(id))
                    .or_else(|| {
                        self.demand.counts_from(self.snapshot.pod(id)).filter(|&at| now < at).map(Outlook::TooYoung)
                    })
                    .unwrap_or(Outlook::Undecided),
            },
        })
    }

    /// Room is held for a class, and the scheduler gives the first of it to the oldest pods.
    fn room_held_for(&self, pod: PodId) -> Option<Outlook> {
        let (class, cluster) = (self.snapshot.pod(pod).class, &self.snapshot.cluster);
        let real = self.fleet.nodes().filter_map(|state| Some((state.id?, state.group.as_ref())));
        let planned = self
            .fleet
            .groups_in_use()
            .flat_map(|(name, group)| group.stand_ins.iter().map(move |&id| (id, Some(name))));
        let mut room = Vec::new();
        for (node, group) in real.chain(planned) {
            for &(_, count) in self.demand.claims_on(node).iter().filter(|(held, _)| *held == class) {
                let name = cluster.node_name(node);
                room.push(match group.filter(|_| cluster.tier(node) != Some(Tier::Ready)) {
                    Some(_) if self.standby.get(name).is_some_and(|berth| berth.is_waking()) => {
                        (count, Outlook::Resuming(name.clone()))
                    }
                    Some(group) => (count, Outlook::NodeComing(group.clone())),
                    None => (count, Outlook::HasRoom(name.clone())),
                });
            }
        }
        room.first()?;
        room.sort_by_key(|(_, outlook)| {
            (matches!(outlook, Outlook::NodeComing(_)), matches!(outlook, Outlook::Resuming(_)))
        });
        let older = self.demand.pods(class).skip_while(|&other| other != pod).count().checked_sub(1)?;
        room.into_iter().flat_map(|(count, outlook)| std::iter::repeat_n(outlook, count as usize)).nth(older)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeReport<'_>> {
        self.fleet.nodes().filter_map(|state| self.node(&state.node.name))
    }

    pub fn node(&self, name: &str) -> Option<NodeReport<'_>> {
        let state = self.fleet.node(name)?;
        Some(NodeReport {
            node: &state.node,
            group: self.fleet.group_of(state).map(|group| &group.spec),
            has_machine: self.fleet.has_machine(state),
        })
    }

    /// The earliest that the drain of a node with that reason starts, if nothing changes. `None` if it stays.
    pub fn departure(&self, now: Time, node: &str, reason: &StayReason) -> Option<Time> {
        let rest = || self.orders.rests_until(self.fleet.node(node)?.group.as_ref()?, now);
        match *reason {
            StayReason::Unneeded { until } | StayReason::Resting { until } => Some(rest().unwrap_or(now).max(until)),
            StayReason::Queued | StayReason::Leaving | StayReason::AwaitsReplacement => Some(now),
            _ => None,
        }
    }

    /// Where each of the node's pods would go if it were drained now, the largest first.
    pub fn relocations(&mut self, now: Time, node: &Name) -> Vec<Relocation> {
        let mut relocations = Vec::new();
        self.retiring(|retirement, engine| relocations = retirement.relocations(engine, now, node));
        relocations
    }

    pub fn groups(&self) -> impl Iterator<Item = GroupReport<'_>> {
        self.fleet.groups().map(|(_, state)| self.report_on(state))
    }

    pub fn group(&self, name: &str) -> Option<GroupReport<'_>> {
        self.fleet.find_group(name).map(|state| self.report_on(state))
    }

    fn report_on<'a>(&self, state: &'a GroupState) -> GroupReport<'a> {
        let looks = state.template.as_ref().map(|template| &template.class);
        GroupReport { group: &state.spec, size: self.ledger.size_of(&state.spec.name), looks }
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferReport<'_>> {
        self.buffers.iter().filter_map(|tracked| self.buffer(&tracked.buffer.key))
    }

    pub fn buffer(&self, key: &Key) -> Option<BufferReport<'_>> {
        let (tracked, cluster) = (self.buffers.get(key)?, &self.snapshot.cluster);
        let target = tracked.target.as_ref().and_then(|target| target.as_ref().ok());
        let (mut nodes, mut planned) = (Vec::new(), BTreeMap::new());
        for seat in self.buffers.seats.iter().filter(|seat| seat.buffer == *key && cluster.has_node(seat.node)) {
            match self.fleet.node(cluster.node_name(seat.node)) {
                Some(state) => nodes.push((&state.node, seat.count)),
                None => *planned.entry(seat.node).or_default() += seat.count,
            }
        }
        let units = |group: &GroupState| group.stand_ins.iter().filter_map(|node| planned.get(node)).sum();
        Some(BufferReport {
            buffer: &tracked.buffer,
            status: tracked.reported.as_ref(),
            fault: tracked.fault(),
            unit: target.map(|target| &*cluster.class(target.class).shape),
            workload_replicas: target.and_then(|target| target.scale),
            scheduled: target.is_some_and(|target| target.scheduled),
            nodes,
            coming: self
                .fleet
                .groups()
                .map(|(name, group)| (name, units(group)))
                .filter(|&(_, units)| units > 0)
                .collect(),
            shortage: tracked.tally.shortage.as_ref(),
        })
    }

    pub fn latencies(&self) -> Latencies {
        self.orders.nodes.latencies
    }

    /// For each resource of each limit: how much is in use or on order, and how much there is.
    pub fn limits(&self) -> impl Iterator<Item = (&Limit, &Name, i64, i64)> {
        let lines = self.ledger.rows().flat_map(|(name, row)| row.lines.iter().map(move |line| (name, line)));
        lines.map(|(name, line)| (name, &line.resource, line.taken, line.limit))
    }

    pub fn quota_names(&self) -> impl Iterator<Item = &Name> {
        self.quotas.names()
    }

    /// With its status, once it has one.
    pub fn quota(&self, name: &str) -> Option<(&CapacityQuota, Option<&QuotaStatus>)> {
        self.quotas.get(name)
    }

    /// The groups whose next node would be over the quota, whether or not it is enforced.
    pub fn groups_stopped_by(&self, quota: &CapacityQuota) -> Vec<(Name, Vec<Shortfall>)> {
        let limit = Limit::Quota(quota.name.clone());
        let stopped = |group: &Name| {
            let (_, short) = self.ledger.overruns(group, 1, quota.audit).into_iter().find(|(row, _)| *row == limit)?;
            Some((group.clone(), short))
        };
        self.fleet.listed_groups().filter_map(|(name, _)| stopped(name)).collect()
    }

    /// With its status, once it has one.
    pub fn classes(&self) -> impl Iterator<Item = (&ComputeClass, Option<&ClassStatus>)> {
        self.fleet.classes().iter().map(|class| (class, self.class_statuses.last(&class.name)))
    }

    /// With those that could be created for pods that have asked for the class.
    pub fn groups_of_class(&self, now: Time, class: &Name) -> Vec<ClassGroup<'_>> {
        let supply = self.supply(now);
        let (uncountable, failures) = (self.ledger.uncountable(), supply.failures());
        let members = self.fleet.groups().filter(|(_, state)| state.rank.class.as_ref() == Some(class));
        members
            .map(|(name, state)| ClassGroup {
                report: self.report_on(state),
                priority: state.rank.priority,
                nodes: state.registered(),
                obstacles: supply.obstacles(name, state, uncountable, &failures),
            })
            .collect()
    }

    /// The ComputeClass that the pod asks for, or else the cluster's default.
    pub fn class_of(&self, pod: &Pod) -> Name {
        Access::of(&pod.shape.placement).class.unwrap_or(ComputeClass::DEFAULT.into())
    }
}
