//! The volume controller and a provisioner. A volume that is made for a claim lives in one zone.

use plimsoll_model::pod::{ClaimUse, PodSpec};
use plimsoll_model::storage::{BindingMode, CsiSource, PersistentVolume, StorageClass, VolumeClaim};
use plimsoll_model::well_known::ZONE;
use plimsoll_model::{Key, Kind, Labels, Name, NodeSelector, NodeTerm, Object, Operator, Owner, Pod, Requirement};
use rand::seq::IndexedRandom;
use serde::Deserialize;
use serde_json::json;

use super::World;

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
const ASSUMED_CLASS: &str = "standard";

impl World {
    /// A StorageClass that the input names and lacks is taken to be a cloud's usual one.
    pub(super) fn apply_claim(&mut self, mut claim: VolumeClaim) {
        let storage = self.snapshot.storage();
        if storage.claims.contains_key(&claim.metadata.key()) {
            return;
        }
        let is_default =
            |class: &&StorageClass| class.metadata.annotations.get(DEFAULT_CLASS).is_some_and(|v| v == "true");
        let default = storage.classes.values().find(is_default).map_or(ASSUMED_CLASS, |class| &class.metadata.name);
        let name = claim.class().cloned().unwrap_or_else(|| default.into());
        claim.spec.storage_class_name = Some(name.clone());
        let named = storage.volumes.get(&claim.spec.volume_name).cloned();
        let class = storage.classes.get(&name).cloned().unwrap_or_else(|| assumed_class(&name));
        if named.is_none() {
            // A claim from a dump names a volume, and perhaps a node, of the cluster that it came from.
            (claim.spec.volume_name, claim.status.phase) = Default::default();
            claim.metadata.annotations =
                claim.metadata.annotations.filtered(|key, _| key != VolumeClaim::SELECTED_NODE);
        }
        let at_once = name.is_empty() || class.volume_binding_mode == BindingMode::Immediate;
        let volume = named.or_else(|| at_once.then(|| self.volume_for(&claim, &class, None)).flatten());
        if !name.is_empty() {
            self.store(Object::StorageClass(Box::new(class)));
        }
        match volume {
            Some(volume) => self.bind_claim(claim, volume),
            None => self.store(Object::VolumeClaim(Box::new(claim))),
        }
    }

    pub(super) fn create_ephemeral_claims(&mut self, pod: &Key, spec: &PodSpec) {
        for (name, source) in spec.volumes.iter().filter_map(|volume| Some((&volume.name, volume.ephemeral.as_ref()?)))
        {
            let mut claim = (*source.volume_claim_template).clone();
            (claim.metadata.namespace, claim.metadata.name) =
                (pod.namespace.clone(), format!("{}-{name}", pod.name).into());
            claim.metadata.set_controller(&Owner { kind: Some(Kind::Pod), name: pod.name.clone() });
            self.apply_claim(claim);
        }
    }

    /// A StatefulSet's claim, which outlives its pod.
    pub(super) fn ensure_claim(&mut self, pod: &Key, template: &VolumeClaim) -> ClaimUse {
        let name = Name::from(format!("{}-{}", template.metadata.name, pod.name));
        let mut claim = template.clone();
        (claim.metadata.namespace, claim.metadata.name) = (pod.namespace.clone(), name.clone());
        self.apply_claim(claim);
        ClaimUse { name, ephemeral: false }
    }

    pub(super) fn delete_claim(&mut self, key: Key) {
        let volume = self.snapshot.storage().claims.get(&key).map(|claim| claim.spec.volume_name.clone());
        self.unstore(Kind::VolumeClaim, key);
        volume.into_iter().for_each(|volume| self.unstore(Kind::PersistentVolume, Key::cluster(volume)));
    }

    pub(super) fn bind_claims(&mut self, pod: &Pod, node: &Name) {
        for used in &pod.claims {
            let storage = self.snapshot.storage();
            let claim = storage
                .claims
                .get(&Key::new(pod.key.namespace.clone(), used.name.clone()))
                .filter(|claim| !claim.is_bound());
            let Some((claim, class)) =
                claim.and_then(|claim| Some((claim.clone(), storage.classes.get(claim.class()?)?.clone())))
            else {
                continue;
            };
            if let Some(volume) = self.volume_for(&claim, &class, Some(self.nodes[node].labels.clone())) {
                self.bind_claim(claim, volume);
            }
        }
    }

    /// The smallest free volume that the node can reach, or else a new one. Without a node, any zone will do.
    fn volume_for(
        &mut self,
        claim: &VolumeClaim,
        class: &StorageClass,
        node: Option<Labels>,
    ) -> Option<PersistentVolume> {
        let reachable = |volume: &&PersistentVolume| {
            node.as_ref()
                .zip(volume.spec.node_affinity.required.as_ref())
                .is_none_or(|(labels, required)| required.matches("", labels))
        };
        if let Some(free) =
            self.snapshot.storage().volumes.free_for(claim).filter(reachable).min_by_key(|volume| volume.size())
        {
            return Some(free.clone());
        }
        let driver = class.driver().filter(|_| !class.metadata.name.is_empty())?;
        let zone = match node {
            Some(labels) => labels.get(ZONE).cloned(),
            None => {
                let allowed = class.allowed_topologies.iter().flat_map(|term| &term.match_label_expressions);
                let mut zones: Vec<_> =
                    allowed.filter(|label| label.key == ZONE).flat_map(|label| label.values.clone()).collect();
                if zones.is_empty() {
                    zones.extend(self.groups.values().filter_map(|group| group.spec.zone.clone()));
                }
                zones.choose(&mut self.rng).cloned()
            }
        };
        let mut volume = PersistentVolume::default();
        volume.metadata.name = format!("pv-{}", self.next_serial()).into();
        volume.spec.csi = Some(CsiSource { driver: driver.into(), volume_handle: volume.metadata.name.clone() });
        let in_zone = |zone| NodeTerm {
            match_expressions: vec![Requirement::new(ZONE, Operator::In, [zone])],
            match_fields: Vec::new(),
        };
        let shared = claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteMany");
        volume.spec.node_affinity.required =
            zone.filter(|_| !shared).map(|zone| NodeSelector { terms: vec![in_zone(zone)] });
        Some(volume)
    }

    fn bind_claim(&mut self, mut claim: VolumeClaim, mut volume: PersistentVolume) {
        (volume.spec.claim_ref, volume.status.phase) = (Some(claim.metadata.key()), "Bound".into());
        (claim.spec.volume_name, claim.status.phase) = (volume.metadata.name.clone(), "Bound".into());
        claim.metadata.annotations = claim.metadata.annotations.with(VolumeClaim::BIND_COMPLETED, "yes");
        self.store(Object::PersistentVolume(Box::new(volume)));
        self.store(Object::VolumeClaim(Box::new(claim)));
    }
}

fn assumed_class(name: &str) -> StorageClass {
    let class = json!({"metadata": {"name": name}, "provisioner": "disk.plimsoll.dev", "volumeBindingMode": "WaitForFirstConsumer"});
    StorageClass::deserialize(class).expect("it has the fields of a StorageClass")
}
