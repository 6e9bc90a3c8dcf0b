//! Turns a pod's claims into rules about nodes.

use std::collections::BTreeMap;
use std::fmt;

use plimsoll_model::pod::ClaimUse;
use plimsoll_model::storage::{
    AttachLimits, Attachment, BindingMode, CsiDriverSpec, PersistentVolume, StorageCapacity, StorageClass, VolumeClaim,
};
use plimsoll_model::well_known::{BETA_REGION, BETA_ZONE, REGION, ZONE};
use plimsoll_model::{Key, Kind, LabelLookup, Name, Operator, Pod, Quantity, Requirement, Selector};

use super::Misfit;
use super::volume_pool::{Candidates, Choices, VolumePool, places_of};

/// Each zone or region label, and the label that a node may have in its place.
const ZONE_LABELS: [(&str, &str); 4] = [(ZONE, ZONE), (REGION, REGION), (BETA_ZONE, ZONE), (BETA_REGION, REGION)];

/// Why no node can help a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClaimFault {
    Missing,
    Terminating,
    NotOwned,
    Unbound,
    VolumeMissing,
}

impl fmt::Display for ClaimFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "a PersistentVolumeClaim of the pod does not exist",
            Self::Terminating => "a PersistentVolumeClaim of the pod is being deleted",
            Self::NotOwned => "the PersistentVolumeClaim of an ephemeral volume was not created for the pod",
            Self::Unbound => "pod has unbound immediate PersistentVolumeClaims",
            Self::VolumeMissing => "a PersistentVolumeClaim of the pod is bound to a volume that does not exist",
        })
    }
}

/// A claim that gets its volume once the pod has a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct UnboundClaim {
    size: Quantity,
    existing: Candidates,
    /// Where a new volume can be made.
    provisioning: Choices,
}

fn offers(choices: &Choices, node: &impl LabelLookup) -> bool {
    choices.iter().any(|choice| choice.matches(node))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VolumeRules {
    /// The claim at fault, and how.
    pub fault: Option<(Name, ClaimFault)>,
    /// For each bound claim, where its volume is.
    places: Vec<Choices>,
    /// Smallest first, which is the order in which the scheduler serves them.
    unbound: Vec<UnboundClaim>,
    /// For each zone label on a volume, the label that may stand in for it and the values that it allows.
    zones: Vec<((&'static str, &'static str), Vec<Name>)>,
    /// Nodes that the scheduler has already chosen for a claim.
    chosen_nodes: Vec<Name>,
    required_drivers: Vec<Name>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) exclusive: Vec<Key>,
}

impl VolumeRules {
    pub(super) fn check(
        &self,
        name: &Name,
        node: &impl LabelLookup,
        drivers: Option<&AttachLimits>,
    ) -> Result<(), Misfit> {
        if let Some((_, fault)) = self.fault {
            return Err(Misfit::Claim(fault));
        }
        if self.required_drivers.iter().any(|driver| !drivers.is_some_and(|drivers| drivers.contains_key(driver))) {
            return Err(Misfit::DriverMissing);
        }
        if self.chosen_nodes.iter().any(|chosen| chosen != name) {
            return Err(Misfit::NoVolume);
        }
        if !self.places.iter().all(|choices| offers(choices, node)) {
            return Err(Misfit::VolumeAffinity);
        }
        // An existing volume serves only one of the claims.
        let mut taken = Vec::new();
        for claim in &self.unbound {
            match claim
                .existing
                .volumes
                .iter()
                .find(|(volume, choices)| !taken.contains(&volume) && offers(choices, node))
            {
                Some((volume, _)) => taken.push(volume),
                None if offers(&claim.provisioning, node) => {}
                None => return Err(Misfit::NoVolume),
            }
        }
        let in_zone = |((key, stand_in), allowed): &((&str, &str), Vec<Name>)| {
            node.label(key).or(node.label(stand_in)).is_some_and(|zone| allowed.iter().any(|allowed| allowed == zone))
        };
        if self.zones.iter().all(in_zone) || ZONE_LABELS.iter().all(|(key, _)| node.label(key).is_none()) {
            return Ok(());
        }
        Err(Misfit::VolumeZone)
    }

    /// The volumes that it adds to a node, by driver.
    pub(crate) fn drivers(&self) -> impl Iterator<Item = &Name> {
        self.attachments.iter().map(|attachment| &attachment.driver)
    }
}

#[derive(Debug, Default)]
pub struct Storage {
    pub claims: BTreeMap<Key, VolumeClaim>,
    pub volumes: VolumePool,
    pub classes: BTreeMap<Name, StorageClass>,
    pub drivers: BTreeMap<Name, CsiDriverSpec>,
    pub capacities: BTreeMap<Key, StorageCapacity>,
}

impl Storage {
    pub(crate) fn is_bound(&self, namespace: &Name, claim: &ClaimUse) -> bool {
        self.claims.get(&Key::new(namespace.clone(), claim.name.clone())).is_some_and(VolumeClaim::is_bound)
    }

    pub(super) fn rules_for(&self, pod: &Pod) -> Option<Box<VolumeRules>> {
        let mut rules = (!pod.claims.is_empty()).then(Box::<VolumeRules>::default)?;
        for used in &pod.claims {
            if let Err(fault) = self.add_claim(&mut rules, pod, used) {
                rules.fault.get_or_insert((used.name.clone(), fault));
            }
        }
        let required =
            |driver: &&Name| self.drivers.get(*driver).is_some_and(|spec| spec.prevent_pod_scheduling_if_missing);
        rules.required_drivers = rules.drivers().filter(required).cloned().collect();
        Some(rules)
    }

    fn add_claim(&self, rules: &mut VolumeRules, pod: &Pod, used: &ClaimUse) -> Result<(), ClaimFault> {
        let key = Key::new(pod.key.namespace.clone(), used.name.clone());
        let claim = self.claims.get(&key).ok_or(ClaimFault::Missing)?;
        let volume = self.volumes.get(&claim.spec.volume_name);
        let class = claim.class().and_then(|name| self.classes.get(name));
        // What a pod holds is counted first: it goes on holding it while its claim is being deleted.
        let to_be_made = || Some(Attachment { driver: class?.driver()?.into(), handle: key.to_string().into() });
        rules.attachments.extend(volume.map_or_else(to_be_made, PersistentVolume::attachment));
        rules.exclusive.extend(claim.is_single_pod().then(|| key.clone()));

        let owned = claim
            .metadata
            .controller()
            .is_some_and(|owner| owner.kind == Some(Kind::Pod) && owner.name == pod.key.name);
        if claim.metadata.deletion_timestamp.is_some() {
            Err(ClaimFault::Terminating)
        } else if used.ephemeral && !owned {
            Err(ClaimFault::NotOwned)
        } else if claim.is_bound() || claim.status.phase == "Lost" {
            let volume = volume.filter(|_| claim.status.phase != "Lost").ok_or(ClaimFault::VolumeMissing)?;
            rules.places.push(places_of(volume));
            rules.zones.extend(ZONE_LABELS.into_iter().filter_map(|labels| {
                Some((
                    labels,
                    volume.metadata.labels.get(labels.0)?.split("__").map(|zone| zone.trim().into()).collect(),
                ))
            }));
            Ok(())
        } else {
            let waits = |class: &&StorageClass| {
                class.volume_binding_mode == BindingMode::WaitForFirstConsumer && claim.spec.volume_name.is_empty()
            };
            let class = class.filter(waits).ok_or(ClaimFault::Unbound)?;
            let chosen = claim.metadata.annotations.get(VolumeClaim::SELECTED_NODE);
            rules.chosen_nodes.extend(chosen.cloned());
            rules.unbound.push(UnboundClaim {
                size: claim.size(),
                existing: if chosen.is_some() { Candidates::from_iter([]) } else { self.volumes.candidates(claim) },
                provisioning: self.provisioning_places(claim, class),
            });
            rules.unbound.sort_by_key(|claim| claim.size);
            Ok(())
        }
    }

    fn provisioning_places(&self, claim: &VolumeClaim, class: &StorageClass) -> Choices {
        let Some(driver) = class.driver() else { return Vec::new() };
        let allowed =
            class.allowed_topologies.iter().filter(|term| !term.match_label_expressions.is_empty()).map(|term| {
                let values = term.match_label_expressions.iter();
                Selector::default()
                    .and(values.map(|label| Requirement::new(&label.key, Operator::In, label.values.clone())))
            });
        let allowed = if class.allowed_topologies.is_empty() { vec![Selector::default()] } else { allowed.collect() };
        if !self.drivers.get(driver).is_some_and(|spec| spec.storage_capacity) {
            return allowed;
        }
        let with_room = (self.capacities.values())
            .filter(|capacity| capacity.storage_class_name == class.metadata.name && capacity.holds(claim.size()))
            .filter_map(|capacity| capacity.node_topology.as_ref());
        with_room.flat_map(|room| allowed.iter().map(|place| place.clone().and(room.requirements().to_vec()))).collect()
    }
}
