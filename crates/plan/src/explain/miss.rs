//! Ranks the groups that a pod cannot have by how nearly it could, and names the change that would do.

use plimsoll_engine::cluster::Misfit;
use plimsoll_engine::{ClassBar, ClassFault, Engine, Limit, Obstacle, Shortfall, WaitReason};
use plimsoll_model::well_known::{COMPUTE_CLASS, CPU, MEMORY};
use plimsoll_model::{Name, Operator, Requirement, Resources, Shape};

use super::GroupVerdict;

const GIB: i64 = 1 << 30;

/// Why such a pod waits, and the smallest change that would get it a node.
pub(crate) fn nearest_miss(engine: &Engine, shape: &Shape, reason: &WaitReason) -> (String, Option<String>) {
    match (nearest(engine, shape, reason, 1).pop(), reason) {
        (Some((fits, GroupVerdict { group, obstacle, remedy })), _) => {
            let lead = if fits { "fits, but" } else { "comes nearest, but" };
            (format!("group {group} {lead} {obstacle}"), remedy)
        }
        (None, WaitReason::Expendable { priority, cutoff }) => {
            let remedy = format!("give it a priority of {cutoff}, or set --expendable-pods-priority-cutoff={priority}");
            (reason.to_string(), Some(remedy))
        }
        (None, WaitReason::Class(class, ClassFault::Missing)) => {
            (reason.to_string(), Some(format!("create ComputeClass/{class}")))
        }
        (None, WaitReason::Class(class, ClassFault::CreationOff)) => {
            let remedy = format!("enable its nodePoolAutoCreation, or label a group {COMPUTE_CLASS}={class}");
            (reason.to_string(), Some(remedy))
        }
        (None, _) => (reason.to_string(), None),
    }
}

/// Each group, the nearest miss first, and whether the pod fits its nodes.
pub(super) fn ranked(engine: &Engine, shape: &Shape, reason: &WaitReason) -> Vec<(bool, GroupVerdict)> {
    nearest(engine, shape, reason, usize::MAX)
}

fn nearest(engine: &Engine, shape: &Shape, reason: &WaitReason, most: usize) -> Vec<(bool, GroupVerdict)> {
    let WaitReason::Groups(obstacles) = reason else { return Vec::new() };
    let obstacles = obstacles.list(most);
    let mut groups: Vec<_> = obstacles.chunk_by(|a, b| a.0 == b.0).collect();
    groups.sort_by_cached_key(|of_group| remoteness(of_group.iter().map(|(_, obstacle)| obstacle)));
    let judge = |of_group: &[(Name, Obstacle)]| {
        let obstacles: Vec<_> = of_group.iter().map(|(_, obstacle)| obstacle.clone()).collect();
        (obstacles.iter().all(Obstacle::is_near_miss), verdict(engine, Some(shape), &of_group[0].0, &obstacles))
    };
    groups.into_iter().take(most).map(judge).collect()
}

pub(super) fn verdict(engine: &Engine, shape: Option<&Shape>, group: &Name, obstacles: &[Obstacle]) -> GroupVerdict {
    let obstacle = obstacles.iter().map(Obstacle::to_string).collect::<Vec<_>>().join(", and ");
    let remedies: Option<Vec<_>> = obstacles.iter().map(|obstacle| remedy(engine, shape, group, obstacle)).collect();
    GroupVerdict { group: group.clone(), obstacle, remedy: remedies.map(|remedies| remedies.join(", and ")) }
}

/// Orders groups by all that stands in their way.
pub(super) fn remoteness<'a>(obstacles: impl Iterator<Item = &'a Obstacle>) -> (Option<u8>, usize, u64) {
    let (sorts, overshoots): (Vec<_>, Vec<_>) = obstacles.map(distance).unzip();
    (sorts.iter().copied().max(), sorts.len(), overshoots.into_iter().sum::<f64>().abs().to_bits())
}

/// How large a change it takes: its sort, and by what share the figures are over.
fn distance(obstacle: &Obstacle) -> (u8, f64) {
    match obstacle {
        Obstacle::BackedOff { .. } => (0, 0.0),
        Obstacle::Exceeds(_, short) => (0, overshoot(short)),
        _ if obstacle.is_near_miss() => (1, 0.0),
        Obstacle::TooSmall(short) => (2, overshoot(short)),
        Obstacle::Misfit(Misfit::NodeSelector) => (4, 0.0),
        Obstacle::Misfit(_) => (3, 0.0),
        _ => (5, 0.0),
    }
}

pub(super) fn overshoot(shortfalls: &[Shortfall]) -> f64 {
    let share = |short: &Shortfall| (wanted(short) - short.limit).max(0) as f64 / wanted(short).max(1) as f64;
    shortfalls.iter().map(share).sum()
}

fn wanted(short: &Shortfall) -> i64 {
    short.taken.saturating_add(short.needs)
}

fn remedy(engine: &Engine, shape: Option<&Shape>, group: &Name, obstacle: &Obstacle) -> Option<String> {
    let (looks, placement) = (|| engine.group(group)?.looks, shape.map(|shape| &shape.placement));
    match obstacle {
        Obstacle::Exceeds(limit, short) => Some(raise(limit, group, short)),
        Obstacle::BackedOff { until, .. } => {
            Some(format!("wait until {}, when it is tried again", until.whole_seconds()))
        }
        Obstacle::Reserved(class) => Some(format!("give the pod the nodeSelector {COMPUTE_CLASS}: {class}")),
        Obstacle::Barred(class, ClassBar::NoPriority) => {
            Some(format!("give ComputeClass/{class} a priority that group {group} meets"))
        }
        Obstacle::TooSmall(short) => {
            let room = |short: &Shortfall| match (short.limit - short.taken).max(0) {
                0 => format!("no {}", short.resource),
                room => format!("at most {} {}", floor(&short.resource, room), short.resource),
            };
            Some(format!("request {}, or add a group of larger nodes", listed(short.iter().map(room))))
        }
        Obstacle::Misfit(Misfit::Taint) => {
            let taint = placement?.untolerated(&looks()?.taints)?;
            let value = if taint.value.is_empty() { String::new() } else { format!("={}", taint.value) };
            Some(format!("tolerate the taint {}{value}:{:?}", taint.key, taint.effect))
        }
        Obstacle::Misfit(Misfit::NodeSelector) => {
            let (labels, placement) = (&looks()?.labels, placement?);
            let unmet =
                |all: &[Requirement]| all.iter().filter(|one| !one.matches(labels)).map(spelled).collect::<Vec<_>>();
            let terms = placement.affinity.iter().flat_map(|affinity| &affinity.terms);
            let nearest = terms.map(|term| unmet(&term.match_expressions)).min_by_key(Vec::len);
            let unmet = [unmet(placement.selector.requirements()), nearest.unwrap_or_default()].concat();
            (!unmet.is_empty())
                .then(|| format!("drop the pod's need for {}, or add a group that meets it", listed(unmet)))
        }
        _ => None,
    }
}

/// The limits that would let in one more node of the group.
fn raise(limit: &Limit, group: &Name, shortfalls: &[Shortfall]) -> String {
    // A limit is a whole number of cores, and the flag for memory is in GiB.
    let whole = |short: &Shortfall| {
        let unit =
            [(CPU, 1000), (MEMORY, GIB)].into_iter().find(|(name, _)| short.resource == *name).map_or(1, |u| u.1);
        let amount = wanted(short).saturating_add(unit - 1) / unit * unit;
        format!("{} {}", Resources::quantity(&short.resource, amount), short.resource)
    };
    let name = match limit {
        Limit::GroupSize => format!("the maximum size of group {group}"),
        Limit::ClusterWide => "the cluster-wide limit".to_owned(),
        other => other.to_string(),
    };
    format!("raise {name} to {}", listed(shortfalls.iter().map(whole)))
}

/// Rounded down to what people write.
fn floor(resource: &str, amount: i64) -> String {
    let unit = if resource != CPU && amount > GIB / 16 { 1 << 20 } else { 1 };
    Resources::quantity(resource, amount / unit * unit).to_string()
}

pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(" and ")
}

/// As `kubectl get --selector` takes it.
fn spelled(Requirement { key, operator, values }: &Requirement) -> String {
    let list = values.join(",");
    match operator {
        Operator::In if values.len() == 1 => format!("{key}={list}"),
        Operator::In => format!("{key} in ({list})"),
        Operator::NotIn => format!("{key} notin ({list})"),
        Operator::Exists => key.to_string(),
        Operator::DoesNotExist => format!("!{key}"),
        Operator::Gt => format!("{key}>{list}"),
        Operator::Lt => format!("{key}<{list}"),
    }
}
