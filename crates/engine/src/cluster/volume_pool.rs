//! The PersistentVolumes, and which of them a claim could be bound to.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use plimsoll_model::storage::{ClaimSpec, PersistentVolume, VolumeClaim};
use plimsoll_model::{Key, Name, Selector};

use crate::store::hash_of;

/// Claims come in runs, from a few templates.
const REMEMBERED: usize = 16;

/// One of the selectors must match the node.
pub(super) type Choices = Vec<Selector>;

/// The volumes that suit a claim, smallest first, and where each is. Like claims share one list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Candidates {
    hash: u64,
    pub volumes: Arc<Vec<(Name, Choices)>>,
}

impl Hash for Candidates {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl<'a> FromIterator<&'a PersistentVolume> for Candidates {
    fn from_iter<I: IntoIterator<Item = &'a PersistentVolume>>(volumes: I) -> Self {
        let mut volumes = Vec::from_iter(volumes);
        volumes.sort_by_cached_key(|volume| volume.size());
        let volumes: Vec<_> =
            volumes.into_iter().map(|volume| (volume.metadata.name.clone(), places_of(volume))).collect();
        Self { hash: hash_of(&volumes), volumes: Arc::new(volumes) }
    }
}

/// A volume's node affinity is matched against labels alone.
pub(super) fn places_of(volume: &PersistentVolume) -> Choices {
    let Some(required) = &volume.spec.node_affinity.required else { return vec![Selector::default()] };
    let terms =
        required.terms.iter().filter(|term| !(term.match_expressions.is_empty() && term.match_fields.is_empty()));
    terms.map(|term| Selector::default().and(term.match_expressions.iter().cloned())).collect()
}

#[derive(Debug, Default)]
pub struct VolumePool {
    all: BTreeMap<Name, PersistentVolume>,
    /// By the claim that each is bound to or reserved for.
    owners: BTreeSet<(Option<Key>, Name)>,
    /// For the last few kinds of claim, since the volumes of no owner last changed.
    recent: RefCell<VecDeque<(ClaimSpec, Candidates)>>,
}

impl VolumePool {
    pub fn get(&self, name: &str) -> Option<&PersistentVolume> {
        self.all.get(name)
    }

    /// Returns the owner that it had and the one that it has, as far as it existed and exists.
    pub(super) fn set(&mut self, name: &Name, volume: Option<PersistentVolume>) -> Vec<Option<Key>> {
        let mut owners = Vec::new();
        if let Some(old) = self.all.remove(name) {
            self.owners.remove(&(old.spec.claim_ref.clone(), name.clone()));
            owners.push(old.spec.claim_ref);
        }
        if let Some(new) = volume {
            self.owners.insert((new.spec.claim_ref.clone(), name.clone()));
            owners.push(new.spec.claim_ref.clone());
            self.all.insert(name.clone(), new);
        }
        if owners.contains(&None) {
            self.recent.get_mut().clear();
        }
        owners
    }

    fn suitable<'a>(
        &'a self,
        claim: &'a VolumeClaim,
        owner: Option<Key>,
    ) -> impl Iterator<Item = &'a PersistentVolume> {
        let owned = self.owners.range((owner.clone(), Name::default())..).take_while(move |(of, _)| *of == owner);
        owned.map(|(_, name)| &self.all[name]).filter(|volume| volume.suits(claim))
    }

    /// The claim's key, if a volume is reserved for it. That rules out the others.
    fn reservation(&self, claim: &VolumeClaim) -> Option<Key> {
        Some(claim.metadata.key()).filter(|key| self.suitable(claim, Some(key.clone())).next().is_some())
    }

    pub fn free_for<'a>(&'a self, claim: &'a VolumeClaim) -> impl Iterator<Item = &'a PersistentVolume> {
        self.suitable(claim, self.reservation(claim))
    }

    pub(super) fn candidates(&self, claim: &VolumeClaim) -> Candidates {
        if let owner @ Some(_) = self.reservation(claim) {
            return self.suitable(claim, owner).collect();
        }
        let mut kind = claim.spec.clone();
        kind.storage_class_name = claim.class().cloned();
        let mut recent = self.recent.borrow_mut();
        if let Some((_, known)) = recent.iter().find(|(other, _)| *other == kind) {
            return known.clone();
        }
        recent.truncate(REMEMBERED - 1);
        recent.push_front((kind, self.suitable(claim, None).collect()));
        recent[0].1.clone()
    }
}
