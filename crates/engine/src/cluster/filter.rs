//! The stock scheduler's filters.

use std::collections::BTreeSet;
use std::fmt;

use plimsoll_model::storage::Attachment;
use plimsoll_model::well_known::UNSCHEDULABLE_TAINT;
use plimsoll_model::{Effect, Name, Taint};

use super::topology::{Members, SpreadRule, TopologyKey};
use super::{ClaimFault, ClassId, ClassState, Cluster, NodeId, NodeView, PodClass, Tier};

pub(super) const CACHED_VERDICTS: usize = 4096;

/// The stamps of a placement and a node class, and what the rules that ignore other pods say of the pair.
pub(super) type CachedVerdict = (u64, u64, Option<Misfit>);

/// The filter that keeps a pod off a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Misfit {
    Cordoned,
    Taint,
    NodeSelector,
    HostPort,
    Resources,
    DiskConflict,
    ClaimInUse,
    AttachLimit,
    DriverMissing,
    Claim(ClaimFault),
    VolumeAffinity,
    VolumeZone,
    NoVolume,
    SpreadLabel,
    Spread,
    Affinity,
    AntiAffinity,
    OthersAntiAffinity,
}

/// In the scheduler's words, which users know from its events.
impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cordoned => "node(s) were unschedulable",
            Self::Taint => "node(s) had untolerated taint(s)",
            Self::NodeSelector => "node(s) didn't match Pod's node affinity/selector",
            Self::HostPort => "node(s) didn't have free ports for the requested pod ports",
            Self::Resources => "node(s) had insufficient resources",
            Self::DiskConflict => "node(s) had no available disk",
            Self::ClaimInUse => "node(s) unavailable due to a ReadWriteOncePod claim that another pod uses",
            Self::AttachLimit => "node(s) exceed max volume count",
            Self::DriverMissing => "node(s) didn't have the volume's CSI driver",
            Self::Claim(fault) => return fault.fmt(f),
            Self::VolumeAffinity => "node(s) had volume node affinity conflict",
            Self::VolumeZone => "node(s) had no available volume zone",
            Self::NoVolume => "node(s) didn't find available persistent volumes to bind",
            Self::SpreadLabel => "node(s) didn't match pod topology spread constraints (missing required label)",
            Self::Spread => "node(s) didn't match pod topology spread constraints",
            Self::Affinity => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::OthersAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
        })
    }
}

/// Whether the rules that more pods could still satisfy are asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outlook {
    Now,
    Eventually,
}

impl Cluster {
    /// How many pods of a prepared class can go on the node, one after the other: at least one, or why none can.
    /// Under a spread constraint, placing that many may make way for more.
    pub fn capacity(&self, class: ClassId, node: NodeId) -> Result<u32, Misfit> {
        self.filter(class, node, Outlook::Now)
    }

    /// The ready nodes after `after` that have [`Self::capacity`] for a prepared class.
    pub fn feasible(&self, id: ClassId, after: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        let (class, links) = (self.class(id), &self.classes[id].state.links);
        let shape = &class.shape;
        // For most pods the room index and the cached verdict are the whole answer.
        let is_plain = shape.requests.others().next().is_none()
            && shape.ports.is_empty()
            && shape.disks.is_empty()
            && class.volumes.is_none()
            && links.feels.is_empty()
            && !shape.has_topology_rules();
        self.with_room(id, Tier::Ready, after).filter(move |&node| {
            let fits = if is_plain { self.accepts(id, node).is_ok() } else { self.capacity(id, node).is_ok() };
            debug_assert_eq!(fits, self.capacity(id, node).is_ok());
            fits
        })
    }

    /// As [`Self::capacity`], supposing that skew evens out and that the pods it must share a node with arrive.
    pub(crate) fn prospect(&self, class: ClassId, node: NodeId) -> Result<u32, Misfit> {
        self.filter(class, node, Outlook::Eventually)
    }

    /// The rules that no other pod can change: cordon, taints, selectors and where the volumes are.
    pub fn accepts(&self, class: ClassId, node: NodeId) -> Result<(), Misfit> {
        let (class, node) = (&self.classes[class], self.nodes.view(node));
        let Some(placement) = class.state.placement else { return static_rules(&class.key, &class.state, node) };
        let stamps = (self.placements[placement].state, node.shared.stamp);
        let cell = &self.verdicts[crate::store::hash_of(&stamps) as usize % CACHED_VERDICTS];
        if (cell.get().0, cell.get().1) != stamps {
            cell.set((stamps.0, stamps.1, static_rules(&class.key, &class.state, node).err()));
        }
        cell.get().2.map_or(Ok(()), Err)
    }

    /// Each resource that the node has too little of, with what a pod needs and what is free.
    pub(crate) fn shortfalls(&self, class: ClassId, node: NodeId) -> impl Iterator<Item = (Name, i64, i64)> {
        let free = self.free(node);
        let amounts = self.class(class).shape.requests.iter().map(|(name, need)| (name, need, free.get(name)));
        amounts.filter(|(_, need, free)| need > free).map(|(name, need, free)| (name.into(), need, free))
    }

    fn filter(&self, id: ClassId, node: NodeId, outlook: Outlook) -> Result<u32, Misfit> {
        self.accepts(id, node)?;
        let (class, node) = (&self.classes[id], self.nodes.view(node));
        let copies = node.slot.free.copies_of(&class.key.shape.requests);
        if copies == 0 {
            return Err(Misfit::Resources);
        }
        let alone = self.exclusive_rules(&class.key, node)?;
        self.attach_limits(&class.key, node)?;
        let by_affinity = self.affinity_rules(&class.state, node, outlook)?;
        let mut copies = copies.min(alone).min(by_affinity);
        for rule in &class.state.links.rules().spread {
            match self.spread_room(&class.state, rule, node)? {
                _ if outlook == Outlook::Eventually => {}
                0 => return Err(Misfit::Spread),
                room => copies = copies.min(room),
            }
        }
        Ok(copies)
    }

    /// Host ports, inline disks and ReadWriteOncePod claims.
    fn exclusive_rules(&self, class: &PodClass, node: NodeView<'_>) -> Result<u32, Misfit> {
        let shape = &class.shape;
        if class.exclusive_claims().iter().any(|claim| self.exclusive_claims.contains_key(claim)) {
            return Err(Misfit::ClaimInUse);
        }
        if !(shape.ports.is_empty() && shape.disks.is_empty()) {
            for &(other, _) in &node.slot.pods {
                let other = &self.class(other).shape;
                if shape.ports.iter().any(|port| other.ports.iter().any(|taken| port.clashes_with(taken))) {
                    return Err(Misfit::HostPort);
                }
                if shape.disks.iter().any(|disk| other.disks.iter().any(|taken| disk.clashes_with(taken))) {
                    return Err(Misfit::DiskConflict);
                }
            }
        }
        let shares = shape.ports.is_empty()
            && shape.disks.iter().all(|disk| disk.shareable)
            && class.exclusive_claims().is_empty();
        Ok(if shares { u32::MAX } else { 1 })
    }

    fn attach_limits(&self, class: &PodClass, node: NodeView<'_>) -> Result<(), Misfit> {
        let Some(limits) = &node.class.attach_limits else { return Ok(()) };
        for wanted in class.attachments() {
            let Some(&Some(limit)) = limits.get(&wanted.driver) else { continue };
            let of_driver = |volume: &&Attachment| volume.driver == wanted.driver;
            let in_use = node.slot.pods.iter().flat_map(|&(other, _)| self.class(other).attachments());
            let mut held: BTreeSet<_> = in_use.filter(of_driver).collect();
            let new: BTreeSet<_> = class.attachments().filter(of_driver).filter(|own| !held.contains(own)).collect();
            // The scheduler counts a volume twice if it is the pod's own and was left attached here.
            held.extend(node.slot.attached.iter().filter(of_driver));
            if !new.is_empty() && held.len() + new.len() > limit as usize {
                return Err(Misfit::AttachLimit);
            }
        }
        Ok(())
    }

    /// Whether the class has required affinity that no pod meets yet and that it would meet itself.
    pub(super) fn may_go_first(&self, class: &ClassState) -> bool {
        let terms = &class.links.rules().affinity;
        terms.first().is_some_and(|term| class.links.counted_in.contains(term))
            && terms.iter().all(|&term| self.topology.tallies[term].state.counts.is_empty())
    }

    fn affinity_rules(&self, class: &ClassState, node: NodeView<'_>, outlook: Outlook) -> Result<u32, Misfit> {
        let (topology, links) = (&self.topology, &class.links);
        for &term in &links.rules().affinity {
            let may_arrive =
                outlook == Outlook::Eventually && topology.tallies[term].key.topology == TopologyKey::Hostname;
            if topology.count(term, node).ok_or(Misfit::Affinity)? == 0 && !may_arrive && !self.may_go_first(class) {
                return Err(Misfit::Affinity);
            }
        }
        let mut copies = u32::MAX;
        for &term in &links.rules().anti_affinity {
            match topology.count(term, node) {
                Some(1..) => return Err(Misfit::AntiAffinity),
                Some(0) if links.counted_in.contains(&term) => copies = 1,
                _ => {}
            }
        }
        let repels = |&term: &_| {
            topology.tallies[term].key.members == Members::Repelling && topology.count(term, node) > Some(0)
        };
        if links.feels.iter().any(repels) { Err(Misfit::OthersAntiAffinity) } else { Ok(copies) }
    }

    /// How many more pods the node's domain may take before the skew is too large.
    pub(super) fn spread_room(&self, class: &ClassState, rule: &SpreadRule, node: NodeView<'_>) -> Result<u32, Misfit> {
        let count = self.topology.count(rule.tally, node).ok_or(Misfit::SpreadLabel)?;
        Ok(match self.topology.minimum(rule).saturating_add(rule.max_skew).checked_sub(count) {
            None => 0,
            Some(room) if class.links.counted_in.contains(&rule.tally) => room,
            Some(_) => u32::MAX,
        })
    }
}

fn static_rules(class: &PodClass, state: &ClassState, node: NodeView<'_>) -> Result<(), Misfit> {
    let placement = &class.shape.placement;
    if node.class.cordoned && !placement.tolerates(&Taint::new(UNSCHEDULABLE_TAINT, "", Effect::NoSchedule)) {
        return Err(Misfit::Cordoned);
    }
    if placement.untolerated(&node.class.taints).is_some() {
        return Err(Misfit::Taint);
    }
    if state.label_missing_from(node).is_some() || !placement.selects(&node.slot.name, &node) {
        return Err(Misfit::NodeSelector);
    }
    class
        .volumes
        .as_ref()
        .map_or(Ok(()), |volumes| volumes.check(&node.slot.name, &node, node.class.attach_limits.as_ref()))
}
