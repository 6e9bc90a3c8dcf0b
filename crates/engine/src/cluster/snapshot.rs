//! Keeps a [`Cluster`] in step with named objects, which may come in any order.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashTable;
use plimsoll_model::storage::{AttachLimits, AttachmentSpec, PersistentVolume};
use plimsoll_model::well_known::HOSTNAME;
use plimsoll_model::{Key, Kind, Name, Node, Object, Pod, PodState, Role};
use rustc_hash::FxHashMap;

use super::{ClassId, Cluster, Misfit, NodeClass, NodeFacts, NodeId, PodClass, Storage};
use crate::store::{Id, Slab, hash_of, id};

id!(pub PodId);

#[derive(Clone, Debug)]
pub struct PodEntry {
    pub pod: Pod,
    pub class: ClassId,
    /// Tells apart the ages of pods that were created in the same instant.
    pub serial: u64,
}

#[derive(Debug)]
pub struct PodChange {
    pub id: PodId,
    /// Its class may be gone already.
    pub before: Option<PodEntry>,
    pub after: Option<PodEntry>,
}

/// Everything that refers to one node name, whether or not its Node has been seen.
#[derive(Debug, Default)]
struct Site {
    node: Option<(NodeId, NodeFacts)>,
    pods: Vec<PodId>,
    attach_limits: Option<AttachLimits>,
    /// The volume of each VolumeAttachment.
    attachments: BTreeMap<Name, Name>,
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    storage: Storage,
    pods: Slab<PodId, PodEntry>,
    pod_index: HashTable<PodId>,
    sites: FxHashMap<Name, Site>,
    attachments: FxHashMap<Name, AttachmentSpec>,
    /// Each volume with each of its VolumeAttachments.
    attached: BTreeSet<(Name, Name)>,
    claim_users: BTreeSet<(Key, PodId)>,
    /// Pods with claims and no node: any free volume, or way to make one, may matter to them.
    seeking_volumes: BTreeSet<PodId>,
    stale_claims: BTreeSet<Key>,
    storage_changed: bool,
    attachments_changed: BTreeSet<Name>,
    serials: u64,
}

impl Snapshot {
    pub fn with_scoring() -> Self {
        Self { cluster: Cluster::with_scoring(), ..Self::default() }
    }

    /// Takes a Node, Pod, Namespace or storage object. After the last, call [`Self::resolve_volumes`].
    pub fn apply(&mut self, object: Object) {
        match object {
            Object::Node(node) => drop(self.set_node(&node)),
            Object::Pod(pod) => drop(self.set_pod(*pod)),
            Object::Namespace(namespace) => {
                self.cluster.set_namespace(&namespace.metadata.name, Some(namespace.metadata.labels));
            }
            Object::CsiNode(node) => self.set_attach_limits(&node.metadata.name, Some(node.limits())),
            Object::VolumeAttachment(attachment) => {
                self.set_attachment(&attachment.metadata.name, Some(attachment.spec));
            }
            other => self.apply_storage(other),
        }
    }

    fn apply_storage(&mut self, object: Object) {
        let (kind, key) = object.identity();
        let storage = &mut self.storage;
        match object {
            Object::VolumeClaim(claim) => drop(storage.claims.insert(key.clone(), *claim)),
            Object::PersistentVolume(volume) => self.set_volume(&key.name, Some(*volume)),
            Object::StorageClass(class) => drop(storage.classes.insert(key.name.clone(), *class)),
            Object::CsiDriver(driver) => drop(storage.drivers.insert(key.name.clone(), driver.spec)),
            Object::StorageCapacity(capacity) => drop(storage.capacities.insert(key.clone(), *capacity)),
            _ => return,
        }
        self.mark_stale(kind, &key);
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) {
        self.mark_stale(kind, key);
        match kind {
            Kind::Node => self.remove_node(&key.name),
            Kind::Pod => drop(self.remove_pod(key)),
            Kind::Namespace => self.cluster.set_namespace(&key.name, None),
            Kind::CsiNode => self.set_attach_limits(&key.name, None),
            Kind::VolumeAttachment => self.set_attachment(&key.name, None),
            Kind::VolumeClaim => drop(self.storage.claims.remove(key)),
            Kind::PersistentVolume => self.set_volume(&key.name, None),
            Kind::StorageClass => drop(self.storage.classes.remove(&key.name)),
            Kind::CsiDriver => drop(self.storage.drivers.remove(&key.name)),
            Kind::StorageCapacity => drop(self.storage.capacities.remove(key)),
            _ => {}
        }
    }

    fn set_volume(&mut self, name: &Name, volume: Option<PersistentVolume>) {
        for owner in self.storage.volumes.set(name, volume) {
            self.storage_changed |= owner.is_none();
            self.stale_claims.extend(owner);
        }
        let attached = self.attached.range((name.clone(), Name::default())..).take_while(|(volume, _)| volume == name);
        self.attachments_changed.extend(attached.map(|(_, attachment)| self.attachments[attachment].node_name.clone()));
    }

    fn mark_stale(&mut self, kind: Kind, key: &Key) {
        match kind {
            Kind::VolumeClaim => drop(self.stale_claims.insert(key.clone())),
            Kind::StorageClass => {
                let unbound = self.storage.claims.iter().filter(|(_, claim)| !claim.is_bound());
                self.stale_claims.extend(unbound.map(|(key, _)| key.clone()));
                self.storage_changed = true;
            }
            Kind::CsiDriver | Kind::StorageCapacity => self.storage_changed = true,
            _ => {}
        }
    }

    /// Moves pods to the classes that their claims now call for.
    pub fn resolve_volumes(&mut self) -> Vec<PodChange> {
        let mut stale = BTreeSet::new();
        if std::mem::take(&mut self.storage_changed) {
            stale.clone_from(&self.seeking_volumes);
        }
        for claim in std::mem::take(&mut self.stale_claims) {
            let users = self.claim_users.range((claim.clone(), PodId::at(0))..=(claim, PodId::at(usize::MAX)));
            stale.extend(users.map(|&(_, pod)| pod));
        }
        for name in std::mem::take(&mut self.attachments_changed) {
            if let Some(Site { node: Some((id, _)), attachments, .. }) = self.sites.get(&name) {
                let volumes = attachments.values().filter_map(|volume| self.storage.volumes.get(volume)?.attachment());
                self.cluster.nodes.slots[*id].attached = volumes.collect();
            }
        }
        stale.into_iter().filter_map(|id| self.resolve_volumes_of(id)).collect()
    }

    /// The same for one pod.
    pub fn resolve_volumes_of(&mut self, id: PodId) -> Option<PodChange> {
        let pod = Some(&self.pods[id].pod).filter(|pod| !pod.claims.is_empty())?;
        self.set_pod(pod.clone())
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Whether `pod`, which is not bound, passes every filter on that node.
    pub fn check(&mut self, pod: &Pod, node: &str) -> Result<(), Misfit> {
        self.resolve_volumes();
        let node = self.node_id(node).ok_or(Misfit::NodeSelector)?;
        let class = self.class_of(pod);
        self.cluster.prepare(class);
        let verdict = self.cluster.capacity(class, node);
        self.cluster.release(class);
        verdict.map(drop)
    }

    /// The caller releases the class.
    pub fn class_of(&mut self, pod: &Pod) -> ClassId {
        self.cluster.intern(PodClass {
            namespace: pod.key.namespace.clone(),
            labels: pod.labels.clone(),
            shape: pod.shape.clone(),
            volumes: self.storage.rules_for(pod),
            terminating: pod.deleted.is_some(),
        })
    }

    pub fn pod(&self, id: PodId) -> &PodEntry {
        &self.pods[id]
    }

    pub fn find_pod(&self, key: &Key) -> Option<PodId> {
        self.pod_index.find(hash_of(key), |&id| self.pods[id].pod.key == *key).copied()
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodEntry> {
        self.pods.iter().map(|(_, entry)| entry)
    }

    /// The pods that are bound or nominated to the node.
    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &PodEntry> {
        self.sites.get(node).into_iter().flat_map(|site| &site.pods).map(|&id| &self.pods[id])
    }

    /// Whether the node has no pods but those that every node has.
    pub fn is_idle(&self, node: &str) -> bool {
        self.pods_on(node).all(|entry| entry.pod.role != Role::Workload)
    }

    /// `None` if nothing that is kept has changed. A finished pod is forgotten.
    pub fn set_pod(&mut self, mut pod: Pod) -> Option<PodChange> {
        if pod.state == PodState::Finished {
            return self.remove_pod(&pod.key);
        }
        let class = self.class_of(&pod);
        // The class's copies replace the pod's own, so that like pods share their memory.
        pod.shape = self.cluster.class(class).shape.clone();
        pod.labels = self.cluster.class(class).labels.clone();
        if let PodState::Bound(node) = &mut pod.state {
            self.sites.get_key_value(node).into_iter().for_each(|(shared, _)| node.clone_from(shared));
        }
        self.serials += 1;
        let mut entry = PodEntry { pod, class, serial: self.serials };
        let (id, before) = match self.find_pod(&entry.pod.key) {
            Some(id) if self.pods[id].class == class && self.pods[id].pod == entry.pod => {
                self.cluster.release(class);
                return None;
            }
            Some(id) => {
                self.unlink(id);
                if self.pods[id].pod.uid == entry.pod.uid {
                    entry.serial = self.pods[id].serial;
                }
                (id, Some(std::mem::replace(&mut self.pods[id], entry)))
            }
            None => {
                let (hash, id) = (hash_of(&entry.pod.key), self.pods.insert(entry));
                self.pod_index.insert_unique(hash, id, |&id| hash_of(&self.pods[id].pod.key));
                (id, None)
            }
        };
        self.link(id);
        Some(PodChange { id, before, after: Some(self.pods[id].clone()) })
    }

    pub fn remove_pod(&mut self, key: &Key) -> Option<PodChange> {
        let (id, _) = self.pod_index.find_entry(hash_of(key), |&id| self.pods[id].pod.key == *key).ok()?.remove();
        self.unlink(id);
        Some(PodChange { id, before: Some(self.pods.remove(id)), after: None })
    }

    fn link(&mut self, id: PodId) {
        let PodEntry { pod, class, .. } = &self.pods[id];
        self.claim_users.extend(claim_keys(pod).map(|claim| (claim, id)));
        if let Some(name) = pod.state.node() {
            let site = self.sites.entry(name.clone()).or_default();
            site.pods.push(id);
            if let Some((node, _)) = site.node {
                self.cluster.add_pods(*class, node, 1);
            }
        } else if !pod.claims.is_empty() {
            self.seeking_volumes.insert(id);
        }
    }

    fn unlink(&mut self, id: PodId) {
        let PodEntry { pod, class, .. } = &self.pods[id];
        for claim in claim_keys(pod) {
            self.claim_users.remove(&(claim, id));
        }
        self.seeking_volumes.remove(&id);
        let (class, name) = (*class, pod.state.node().cloned());
        if let Some(name) = name {
            let node = self.edit_site(&name, |site| {
                site.pods.retain(|&other| other != id);
                site.node.as_ref().map(|&(node, _)| node)
            });
            node.into_iter().for_each(|node| self.cluster.remove_pods(class, node, 1));
        }
        self.cluster.release(class);
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.sites.get(name)?.node.as_ref().map(|&(id, _)| id)
    }

    pub(crate) fn attach_limits(&self, name: &str) -> Option<&AttachLimits> {
        self.sites.get(name)?.attach_limits.as_ref()
    }

    pub fn set_node(&mut self, node: &Node) -> NodeId {
        self.present_node(node, None)
    }

    /// As [`Self::set_node`], with the limits to assume while the node has no CSINode.
    pub(crate) fn present_node(&mut self, node: &Node, expected_limits: Option<&AttachLimits>) -> NodeId {
        let site = self.sites.entry(node.name.clone()).or_default();
        let facts = NodeFacts {
            name: node.name.clone(),
            hostname: node.labels.get(HOSTNAME).cloned(),
            class: NodeClass {
                labels: node.labels.filtered(|key, _| key != HOSTNAME),
                taints: node.taints.clone(),
                cordoned: node.cordoned,
                attach_limits: expected_limits.or(site.attach_limits.as_ref()).cloned(),
            },
            allocatable: node.allocatable.clone(),
        };
        if let Some((id, known)) = &mut site.node {
            self.cluster.update_node(*id, facts.clone());
            *known = facts;
            return *id;
        }
        let id = self.cluster.add_node(facts.clone());
        site.node = Some((id, facts));
        site.pods.iter().for_each(|&pod| self.cluster.add_pods(self.pods[pod].class, id, 1));
        if !site.attachments.is_empty() {
            self.attachments_changed.insert(node.name.clone());
        }
        id
    }

    pub fn remove_node(&mut self, name: &Name) {
        if let Some((id, _)) = self.edit_site(name, |site| site.node.take()) {
            self.cluster.remove_node(id);
        }
    }

    fn set_attach_limits(&mut self, name: &Name, limits: Option<AttachLimits>) {
        let node = self.edit_site(name, |site| {
            site.attach_limits.clone_from(&limits);
            site.node.as_mut().map(|node| {
                node.1.class.attach_limits = limits;
                node.clone()
            })
        });
        node.into_iter().for_each(|(id, facts)| self.cluster.update_node(id, facts));
    }

    fn set_attachment(&mut self, name: &Name, spec: Option<AttachmentSpec>) {
        if let Some(old) = self.attachments.remove(name) {
            let volume = self.edit_site(&old.node_name, |site| site.attachments.remove(name));
            volume.into_iter().for_each(|volume| _ = self.attached.remove(&(volume, name.clone())));
            self.attachments_changed.insert(old.node_name);
        }
        if let Some(spec) = spec
            && let Some(volume) = spec.source.persistent_volume_name.clone()
        {
            self.attached.insert((volume.clone(), name.clone()));
            self.edit_site(&spec.node_name, |site| site.attachments.insert(name.clone(), volume));
            self.attachments_changed.insert(spec.node_name.clone());
            self.attachments.insert(name.clone(), spec);
        }
    }

    fn edit_site<T>(&mut self, name: &Name, edit: impl FnOnce(&mut Site) -> T) -> T {
        let site = self.sites.entry(name.clone()).or_default();
        let result = edit(site);
        if site.node.is_none() && site.pods.is_empty() && site.attach_limits.is_none() && site.attachments.is_empty() {
            self.sites.remove(name);
        }
        result
    }
}

fn claim_keys(pod: &Pod) -> impl Iterator<Item = Key> {
    pod.claims.iter().map(|claim| Key::new(pod.key.namespace.clone(), claim.name.clone()))
}
