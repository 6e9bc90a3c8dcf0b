//! Figures for metrics and status. Taking them changes no decision.

mod codes;
mod waits;

use std::collections::BTreeMap;

use plimsoll_model::well_known::{CPU, MEMORY};
use plimsoll_model::{CloudError, Key, Name, Time, UnitCounts};

use self::codes::stay_code;
pub use self::waits::{Room, WaitMeter};
use crate::fleet::{GroupState, NodeState, Phase};
use crate::{Engine, Hold, Latencies, Limit, Obstacle, StayReason, WaitReason};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    /// With the standby nodes that run.
    pub ready: u32,
    /// For the first time, or after a suspension.
    pub starting: u32,
    pub suspended: u32,
    pub unready: u32,
    /// Those of the unready that lack only a device or the lifting of a startup taint.
    pub lacking: u32,
    pub leaving: u32,
    /// Machines that should still register.
    pub unregistered: u32,
    /// Machines that no longer should.
    pub overdue: u32,
    /// Nodes that go if nothing changes.
    pub unneeded: u32,
}

impl NodeCounts {
    pub fn registered(&self) -> u32 {
        self.ready + self.starting + self.suspended + self.unready + self.leaving
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupFigures {
    pub min_size: u32,
    pub max_size: u32,
    /// With the machines on order.
    pub size: u32,
    pub auto_created: bool,
    pub nodes: NodeCounts,
    /// It can be read, and not too many of its nodes are unready.
    pub healthy: bool,
    pub growing: bool,
    /// The failure for which it is left alone, and whether that was a timeout.
    pub backoff: Option<(CloudError, bool)>,
}

/// One resource under one limit, in the unit of [`plimsoll_model::Resources`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitFigures {
    pub limit: Limit,
    pub audit: bool,
    pub resource: Name,
    pub most: i64,
    pub used: i64,
    pub on_order: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferFigures {
    pub key: Key,
    pub standby: bool,
    pub ready_for_provisioning: bool,
    pub units: UnitCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StandbyCounts {
    pub running: u32,
    pub suspended: u32,
    pub resuming: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// Why nothing is bought, and why nothing is removed.
    pub buying_hold: Option<Hold>,
    pub removal_hold: Option<Hold>,
    pub healthy: bool,
    pub nodes: NodeCounts,
    /// The capacity of all nodes, in millicores and bytes.
    pub cpu: i64,
    pub memory: i64,
    pub groups: BTreeMap<Name, GroupFigures>,
    /// How many nodes stay for each reason, by Cluster Autoscaler's name for it.
    pub stays: BTreeMap<&'static str, u32>,
    /// Some unneeded node waits for its group's delay after a change.
    pub resting: bool,
    /// The cluster's minimum of cpu keeps some node, and the same for memory.
    pub at_minimum: [bool; 2],
    pub unschedulable_pods: u32,
    /// Those that no node is coming for, by [`WaitReason::code`].
    pub stuck_pods: BTreeMap<&'static str, u32>,
    /// How many of those each limit keeps waiting, and for want of which resources.
    pub blocked_pods: BTreeMap<Limit, (u32, Vec<Name>)>,
    pub limits: Vec<LimitFigures>,
    /// Each CapacityQuota, and whether it is valid.
    pub quotas: Vec<(Name, bool)>,
    pub buffers: Vec<BufferFigures>,
    pub standby: StandbyCounts,
    pub latencies: Latencies,
}

impl Engine {
    /// `None` until the cluster has been read. It takes time in the nodes and in the classes of waiting pods, and
    /// none in the pods.
    pub fn figures(&self, now: Time) -> Option<Figures> {
        if !self.can_decide() {
            return None;
        }
        let pause = self.pause();
        let groups = self.fleet.listed_groups();
        let mut figures = Figures {
            buying_hold: self.hold.clone().or(pause.buying.then_some(Hold::Paused)),
            removal_hold: self.hold.clone().or_else(|| self.removal_hold()),
            healthy: self.settings.removal.tolerates(self.fleet.failing(), self.fleet.nodes().len()),
            groups: groups.map(|(name, state)| (name.clone(), self.group_figures(now, name, state))).collect(),
            unschedulable_pods: self.demand.waiting_pods(),
            limits: self.limit_figures(),
            quotas: self.quotas.names().filter_map(|name| self.quota(name)).map(validity).collect(),
            buffers: self.buffer_figures(),
            latencies: self.latencies(),
            ..Figures::default()
        };
        self.fleet.nodes().for_each(|state| self.count_node(state, &mut figures));
        for group in figures.groups.values_mut() {
            group.healthy &=
                self.settings.removal.tolerates(group.nodes.unready as usize, group.nodes.registered() as usize);
            figures.nodes.unregistered += group.nodes.unregistered;
            figures.nodes.overdue += group.nodes.overdue;
        }
        self.demand.reason_counts().for_each(|(reason, pods)| count_stuck(reason, pods, &mut figures));
        Some(figures)
    }

    fn group_figures(&self, now: Time, name: &Name, state: &GroupState) -> GroupFigures {
        let overdue = self.fleet.dead().get(name).map_or(0, |dead| dead.machines.len() as u32);
        let backoff = self.orders.backoff(name, now).filter(|backoff| now < backoff.until);
        GroupFigures {
            min_size: state.spec.min_size,
            max_size: state.spec.max_size,
            size: self.ledger.size_of(name),
            auto_created: state.spec.auto_created,
            nodes: NodeCounts {
                unregistered: state.unregistered().saturating_sub(overdue),
                overdue,
                ..NodeCounts::default()
            },
            healthy: state.unreadable.is_none(),
            growing: state.awaited() > 0,
            backoff: backoff.map(|backoff| (backoff.error.clone(), backoff.timeouts > 0)),
        }
    }

    fn count_node(&self, state: &NodeState, figures: &mut Figures) {
        let (name, berth) = (&state.node.name, self.standby.get(&state.node.name));
        let (asleep, waking) = berth.map_or((false, false), |berth| (berth.is_asleep(), berth.is_waking()));
        let reason = self.retirement.reason(name).filter(|_| self.hold.is_none());
        let unneeded =
            matches!(reason, Some(StayReason::Unneeded { .. } | StayReason::Resting { .. } | StayReason::Queued));
        let own = state.group.as_ref().and_then(|group| figures.groups.get_mut(group));
        for counts in own.map(|group| &mut group.nodes).into_iter().chain([&mut figures.nodes]) {
            *match state.phase {
                Phase::Leaving => &mut counts.leaving,
                Phase::Unready => &mut counts.unready,
                _ if asleep => &mut counts.suspended,
                _ if waking => &mut counts.starting,
                Phase::Starting | Phase::Resuming => &mut counts.starting,
                Phase::Ready | Phase::Standby => &mut counts.ready,
            } += 1;
            counts.lacking += u32::from(state.phase == Phase::Unready && state.node.ready);
            counts.unneeded += u32::from(unneeded);
        }
        if berth.is_some() {
            let StandbyCounts { running, suspended, resuming } = &mut figures.standby;
            *[(asleep, suspended), (waking, resuming)].into_iter().find(|it| it.0).map_or(running, |it| it.1) += 1;
        }
        figures.cpu += state.node.capacity.cpu;
        figures.memory += state.node.capacity.memory;
        let Some(reason) = reason else { return };
        *figures.stays.entry(stay_code(reason, state.phase == Phase::Unready)).or_default() += 1;
        figures.resting |= matches!(reason, StayReason::Resting { .. });
        if let StayReason::ClusterMinimum(short) = reason {
            figures.at_minimum.iter_mut().zip([CPU, MEMORY]).for_each(|(at, resource)| *at |= short == resource);
        }
    }

    fn limit_figures(&self) -> Vec<LimitFigures> {
        let lines = self.ledger.rows().flat_map(|(limit, row)| row.lines.iter().map(move |line| (limit, row, line)));
        lines
            .map(|(limit, row, line)| LimitFigures {
                limit: limit.clone(),
                audit: row.audit,
                resource: line.resource.clone(),
                most: line.limit,
                used: line.used,
                on_order: line.taken - line.used,
            })
            .collect()
    }

    fn buffer_figures(&self) -> Vec<BufferFigures> {
        self.buffers
            .iter()
            .map(|tracked| BufferFigures {
                key: tracked.buffer.key.clone(),
                standby: tracked.buffer.is_standby(),
                ready_for_provisioning: tracked.fault().is_none(),
                units: tracked.tally.units,
            })
            .collect()
    }
}

fn validity<T>((quota, _): (&plimsoll_model::CapacityQuota, T)) -> (Name, bool) {
    (quota.name.clone(), quota.rule.is_ok())
}

fn count_stuck(reason: &WaitReason, pods: u32, figures: &mut Figures) {
    *figures.stuck_pods.entry(reason.code()).or_default() += pods;
    let mut limits = BTreeMap::<_, Vec<_>>::new();
    for (_, obstacle) in reason.obstacles() {
        if let Obstacle::Exceeds(limit, short) = obstacle {
            limits.entry(limit).or_default().extend(short.iter().map(|short| short.resource.clone()));
        }
    }
    for (limit, resources) in limits {
        let (blocked, short) = figures.blocked_pods.entry(limit.clone()).or_default();
        *blocked += pods;
        short.extend(resources);
        short.sort_unstable();
        short.dedup();
    }
}
