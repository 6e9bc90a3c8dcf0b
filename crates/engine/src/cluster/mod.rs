//! The scheduler's view of a cluster, by class rather than by pod.
//!
//! [`Cluster`] knows only ids and counts, so planned pods and nodes are as cheap to add and take away as real ones.
//! [`Snapshot`] keeps one in step with named objects.

mod filter;
mod labelled;
mod lineup;
mod needs;
mod place;
mod room;
mod score;
mod snapshot;
mod topology;
mod volume_pool;
mod volumes;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use plimsoll_model::storage::{AttachLimits, Attachment};
use plimsoll_model::well_known::HOSTNAME;
use plimsoll_model::{Key, LabelLookup, Labels, Name, Placement, Resources, Shape, Taint};
use rustc_hash::FxHashMap;

pub use self::filter::Misfit;
pub(crate) use self::labelled::insisted_on;
use self::labelled::{Label, Labelled};
pub(crate) use self::lineup::Lineup;
pub(crate) use self::needs::{NodeNeeds, Tag, WideRule};
use self::room::RoomIndex;
pub use self::room::Tier;
pub use self::score::{SCHEDULER_SAMPLE, Scoring};
pub use self::snapshot::{PodChange, PodEntry, PodId, Snapshot};
pub(crate) use self::topology::Domain;
use self::topology::{ClassLinks, Topology, TopologyKey};
pub use self::volume_pool::VolumePool;
pub use self::volumes::{ClaimFault, Storage, VolumeRules};
use crate::store::{Pool, Slab, id};

id!(pub ClassId);
id!(pub NodeId);
id!(NodeClassId);
id!(PlacementId);

/// Pods that schedule alike and look alike to other pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodClass {
    pub namespace: Name,
    pub labels: Labels,
    pub shape: Arc<Shape>,
    pub volumes: Option<Box<VolumeRules>>,
    pub terminating: bool,
}

impl PodClass {
    pub(crate) fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.shape.attachments.iter().chain(self.volumes.iter().flat_map(|volumes| &volumes.attachments))
    }

    /// Whether a node that it does not go on can still keep it from being scheduled.
    pub(crate) fn minds_other_nodes(&self) -> bool {
        !(self.shape.spread.is_empty() && self.shape.anti_affinity.is_empty() && self.exclusive_claims().is_empty())
    }

    fn exclusive_claims(&self) -> &[Key] {
        self.volumes.as_ref().map_or(&[], |volumes| &volumes.exclusive)
    }
}

#[derive(Debug, Default)]
struct ClassState {
    /// Shared with the classes that the same node classes accept. `None` if that depends on the node itself.
    placement: Option<PlacementId>,
    insists_on: Box<[Label]>,
    on: FxHashMap<NodeId, u32>,
    links: ClassLinks,
}

/// Nodes that differ only in name, size and what runs on them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeClass {
    /// Without the hostname.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// `None` without a CSINode.
    pub attach_limits: Option<AttachLimits>,
}

#[derive(Debug)]
struct NodeClassState {
    stamp: u64,
    domains: Box<[Label]>,
}

#[derive(Clone, Debug)]
pub struct NodeFacts {
    pub name: Name,
    pub hostname: Option<Name>,
    pub class: NodeClass,
    pub allocatable: Resources,
}

#[derive(Debug)]
struct NodeSlot {
    name: Name,
    hostname: Option<(Name, Domain)>,
    class: NodeClassId,
    tier: Option<Tier>,
    /// Other nodes and pods are judged as if it and its pods were gone.
    absent: bool,
    allocatable: Resources,
    free: Resources,
    /// Millicores and bytes in use, as scoring counts them.
    scored: [i64; 2],
    pods: Vec<(ClassId, u32)>,
    /// Volumes that a VolumeAttachment keeps here, whether or not a pod uses them.
    attached: Vec<Attachment>,
}

#[derive(Debug, Default)]
struct Nodes {
    slots: Slab<NodeId, NodeSlot>,
    classes: Pool<NodeClassId, NodeClass, NodeClassState>,
}

#[derive(Clone, Copy)]
struct NodeView<'a> {
    id: NodeId,
    slot: &'a NodeSlot,
    class: &'a NodeClass,
    shared: &'a NodeClassState,
}

impl Nodes {
    fn view(&self, id: NodeId) -> NodeView<'_> {
        let slot = &self.slots[id];
        let class = &self.classes[slot.class];
        NodeView { id, slot, class: &class.key, shared: &class.state }
    }
}

impl NodeView<'_> {
    fn domain(&self, key: TopologyKey) -> Option<Domain> {
        if self.slot.absent { None } else { self.value_of(key) }
    }

    fn value_of(&self, key: TopologyKey) -> Option<Domain> {
        if key == TopologyKey::Hostname {
            return self.slot.hostname.as_ref().map(|&(_, domain)| domain);
        }
        self.shared.domains.iter().find(|&&(label, _)| label == key).map(|&(_, domain)| domain)
    }
}

impl LabelLookup for NodeView<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        if key == HOSTNAME {
            return self.slot.hostname.as_ref().map(|(hostname, _)| hostname.as_str());
        }
        self.class.labels.label(key)
    }
}

type Classes = Pool<ClassId, PodClass, ClassState>;

#[derive(Debug)]
pub struct Cluster {
    classes: Classes,
    nodes: Nodes,
    topology: Topology,
    room: RoomIndex,
    labelled: Labelled,
    /// How many placed pods use each ReadWriteOncePod claim.
    exclusive_claims: FxHashMap<Key, u32>,
    /// Each with its stamp which, unlike an id, is never used again.
    placements: Pool<PlacementId, Placement, u64>,
    verdicts: Box<[Cell<filter::CachedVerdict>]>,
    stamps: u64,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            classes: Pool::default(),
            nodes: Nodes::default(),
            topology: Topology::default(),
            room: RoomIndex::default(),
            labelled: Labelled::default(),
            exclusive_claims: FxHashMap::default(),
            placements: Pool::default(),
            verdicts: vec![Cell::default(); filter::CACHED_VERDICTS].into(),
            stamps: 0,
        }
    }
}

impl Cluster {
    /// The caller becomes one of the class's users, until it calls [`Self::release`].
    pub fn intern(&mut self, class: PodClass) -> ClassId {
        self.stamps += 1;
        let (id, fresh) = self.classes.acquire(class, |class| ClassState {
            placement: (!class.shape.placement.names_nodes() && class.volumes.is_none())
                .then(|| self.placements.acquire(class.shape.placement.clone(), |_| self.stamps).0),
            insists_on: insisted_on(&class.shape.placement).map(labelled::label).collect(),
            ..ClassState::default()
        });
        if fresh {
            self.classes[id].state.insists_on.iter().for_each(|&(key, _)| self.labelled.watch(key, &self.nodes));
            self.topology.add_class(&mut self.classes, &self.nodes, id);
        }
        id
    }

    pub fn retain(&mut self, class: ClassId) {
        self.classes.retain(class);
    }

    pub fn release(&mut self, class: ClassId) {
        if self.classes.has_one_user(class) {
            debug_assert!(self.classes[class].state.on.is_empty(), "a class goes only after its pods");
            self.topology.remove_class(&mut self.classes, class);
            self.classes[class].state.placement.into_iter().for_each(|id| drop(self.placements.release(id)));
        }
        self.classes.release(class);
    }

    /// Builds the counters that the class's own rules read. Call it before asking where the class fits.
    pub fn prepare(&mut self, class: ClassId) {
        self.topology.prepare(&mut self.classes, &self.nodes, class);
    }

    pub fn class(&self, class: ClassId) -> &PodClass {
        &self.classes[class].key
    }

    /// Whether the class has a topology spread constraint that must be met.
    pub(crate) fn spreads(&self, class: ClassId) -> bool {
        !self.class(class).shape.spread.is_empty()
    }

    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    pub fn set_namespace(&mut self, name: &Name, labels: Option<Labels>) {
        self.topology.set_namespace(&mut self.classes, &self.nodes, name, labels);
    }

    /// The node offers no room to [`Self::next_with_room`] until it is given a tier.
    pub fn add_node(&mut self, facts: NodeFacts) -> NodeId {
        let class = self.intern_node_class(facts.class);
        let id = self.nodes.slots.insert(NodeSlot {
            name: facts.name,
            hostname: facts.hostname.map(with_domain),
            class,
            tier: None,
            absent: false,
            free: facts.allocatable.clone(),
            allocatable: facts.allocatable,
            scored: [0; 2],
            pods: Vec::new(),
            attached: Vec::new(),
        });
        self.topology.count_node(self.nodes.view(id), 1);
        self.labelled.count_node(self.nodes.view(id), 1);
        id
    }

    /// Keeps the node's pods.
    pub fn update_node(&mut self, id: NodeId, facts: NodeFacts) {
        let class = self.intern_node_class(facts.class);
        self.count_whole_node(id, -1);
        let slot = &mut self.nodes.slots[id];
        slot.free.add(&slot.allocatable, -1);
        slot.free.add(&facts.allocatable, 1);
        slot.allocatable = facts.allocatable;
        slot.hostname = facts.hostname.map(with_domain);
        self.nodes.classes.release(std::mem::replace(&mut slot.class, class));
        self.count_whole_node(id, 1);
        self.room.update(id, &self.nodes.slots[id]);
    }

    /// Its pods go with it.
    pub fn remove_node(&mut self, id: NodeId) {
        self.set_tier(id, None);
        while let Some(&(class, count)) = self.nodes.slots[id].pods.last() {
            self.remove_pods(class, id, count);
        }
        self.topology.count_node(self.nodes.view(id), -1);
        self.labelled.count_node(self.nodes.view(id), -1);
        let slot = self.nodes.slots.remove(id);
        self.nodes.classes.release(slot.class);
    }

    pub fn set_tier(&mut self, id: NodeId, tier: Option<Tier>) {
        let slot = &mut self.nodes.slots[id];
        if slot.tier != tier {
            self.room.clear(id, slot);
            slot.tier = tier;
            self.room.update(id, slot);
        }
    }

    /// An absent node keeps its pods, but is in no topology domain and holds no claim. Give it no tier.
    pub(crate) fn set_absent(&mut self, id: NodeId, absent: bool) {
        if self.nodes.slots[id].absent == absent {
            return;
        }
        self.count_whole_node(id, -1);
        self.nodes.slots[id].absent = absent;
        self.count_whole_node(id, 1);
        for &(class, count) in &self.nodes.slots[id].pods {
            for claim in self.classes[class].key.exclusive_claims() {
                adjust(&mut self.exclusive_claims, claim.clone(), if absent { -(count as i32) } else { count as i32 });
            }
        }
    }

    /// Does the work as if those nodes were gone.
    pub(crate) fn without(&mut self, nodes: &BTreeSet<NodeId>, work: impl FnOnce(&mut Self)) {
        let hidden: Vec<_> = nodes.iter().filter(|&&id| !self.is_absent(id)).map(|&id| (id, self.tier(id))).collect();
        for &(id, _) in &hidden {
            self.set_tier(id, None);
            self.set_absent(id, true);
        }
        work(self);
        for (id, tier) in hidden {
            self.set_absent(id, false);
            self.set_tier(id, tier);
        }
    }

    /// Returns the one that it had.
    pub(crate) fn set_hostname(&mut self, id: NodeId, hostname: Option<Name>) -> Option<Name> {
        self.count_whole_node(id, -1);
        let old = std::mem::replace(&mut self.nodes.slots[id].hostname, hostname.map(with_domain));
        self.count_whole_node(id, 1);
        old.map(|(hostname, _)| hostname)
    }

    /// Ids are used again, so it need not be the node that the id was first given to.
    pub(crate) fn has_node(&self, id: NodeId) -> bool {
        self.nodes.slots.contains(id)
    }

    pub(crate) fn is_absent(&self, id: NodeId) -> bool {
        self.nodes.slots[id].absent
    }

    pub fn tier(&self, id: NodeId) -> Option<Tier> {
        self.nodes.slots[id].tier
    }

    pub fn node_name(&self, id: NodeId) -> &Name {
        &self.nodes.slots[id].name
    }

    pub fn node_count(&self) -> usize {
        self.nodes.slots.len()
    }

    pub fn free(&self, id: NodeId) -> &Resources {
        &self.nodes.slots[id].free
    }

    pub fn pods_on(&self, id: NodeId) -> &[(ClassId, u32)] {
        &self.nodes.slots[id].pods
    }

    /// No filter is asked. It takes time in the classes on the node and the counters that the class is in.
    pub fn add_pods(&mut self, class: ClassId, node: NodeId, count: u32) {
        self.change_pods(class, node, count as i32);
    }

    pub fn remove_pods(&mut self, class: ClassId, node: NodeId, count: u32) {
        self.change_pods(class, node, -(count as i32));
    }

    fn change_pods(&mut self, id: ClassId, node: NodeId, change: i32) {
        let (class, slot) = (&mut self.classes[id], &mut self.nodes.slots[node]);
        let count = adjust(&mut class.state.on, node, change);
        match (slot.pods.iter().rposition(|&(present, _)| present == id), count) {
            (Some(at), 0) => drop(slot.pods.swap_remove(at)),
            (Some(at), _) => slot.pods[at].1 = count,
            (None, 0) => {}
            (None, _) => slot.pods.push((id, count)),
        }
        slot.free.add(&class.key.shape.requests, -i64::from(change));
        for (used, request) in slot.scored.iter_mut().zip(class.key.shape.preferences.requests) {
            *used = used.saturating_add(request.saturating_mul(change.into()));
        }
        for claim in class.key.exclusive_claims().iter().filter(|_| !slot.absent) {
            adjust(&mut self.exclusive_claims, claim.clone(), change);
        }
        self.room.update(node, slot);
        self.topology.count_pods(&class.state.links, self.nodes.view(node), change);
    }

    fn count_whole_node(&mut self, id: NodeId, sign: i32) {
        let node = self.nodes.view(id);
        self.labelled.count_node(node, sign);
        if sign > 0 {
            self.topology.count_node(node, sign);
        }
        for &(class, count) in &node.slot.pods {
            self.topology.count_pods(&self.classes[class].state.links, node, sign * count as i32);
        }
        if sign < 0 {
            self.topology.count_node(node, sign);
        }
    }

    fn intern_node_class(&mut self, class: NodeClass) -> NodeClassId {
        self.stamps += 1;
        let state = |class: &NodeClass| NodeClassState {
            stamp: self.stamps,
            domains: class.labels.iter().map(|(key, value)| (TopologyKey::of(key), Domain::of(value))).collect(),
        };
        self.nodes.classes.acquire(class, state).0
    }
}

fn with_domain(hostname: Name) -> (Name, Domain) {
    let domain = Domain::of(&hostname);
    (hostname, domain)
}

/// Changes a count in a map that holds no zeros, and returns the new count.
pub(crate) fn adjust<K: std::hash::Hash + Eq>(counts: &mut FxHashMap<K, u32>, key: K, change: i32) -> u32 {
    use std::collections::hash_map::Entry;
    let changed = |count: u32| count.checked_add_signed(change).expect("no more is taken away than was added");
    match counts.entry(key) {
        Entry::Occupied(entry) if changed(*entry.get()) == 0 => {
            entry.remove();
            0
        }
        Entry::Occupied(mut entry) => {
            entry.insert(changed(*entry.get()));
            *entry.get()
        }
        Entry::Vacant(_) if change == 0 => 0,
        Entry::Vacant(entry) => *entry.insert(changed(0)),
    }
}
