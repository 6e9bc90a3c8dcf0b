//! Counts of pods per topology domain, for inter-pod affinity and topology spread.
//!
//! Rules that count the same pods share one tally. Placing a pod touches only the tallies that it is in.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};

use plimsoll_model::pod::{PodSelector, PodTerm, Spread};
use plimsoll_model::well_known::{HOSTNAME, ZONE};
use plimsoll_model::{Labels, Name, Placement, Selector};
use rustc_hash::FxHashMap;

use super::{ClassId, Classes, NodeView, Nodes, PodClass, adjust};
use crate::label_keys;
use crate::store::{Id, Pool, id};

id!(pub(super) TallyId);
id!(pub(super) ScopeId);

/// Labels by which a controller's pods differ from each other.
const PER_POD_LABELS: [&str; 3] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"];
/// The scheduler's built-in soft constraints, with their skews.
const DEFAULT_SPREAD: [(&str, u32); 2] = [(HOSTNAME, 3), (ZONE, 5)];

/// Strong enough that two values in one cluster do not collide.
fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}

/// One value of a topology label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Domain(u64);

impl Domain {
    pub fn of(value: &str) -> Self {
        Self(fingerprint(value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum TopologyKey {
    Hostname,
    Label(u64),
}

impl TopologyKey {
    pub fn of(label: &str) -> Self {
        if label == HOSTNAME { Self::Hostname } else { Self::Label(fingerprint(label)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Members {
    /// The pods that all the selectors match.
    Matching,
    /// The same, on the scope's nodes and not terminating.
    Spreading(ScopeId),
    /// The pods whose required anti-affinity keeps away what the selector matches.
    Repelling,
    /// The pods that add this much to the score of what the selector matches.
    Attracting(i32),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct TallyKey {
    selectors: Vec<PodSelector>,
    pub members: Members,
    pub topology: TopologyKey,
}

impl TallyKey {
    fn new(term: &PodTerm, members: Members) -> Self {
        Self { selectors: vec![term.pods.clone()], members, topology: TopologyKey::of(&term.topology_key) }
    }

    /// Any class that it matches has one of these labels.
    fn labels(&self) -> Vec<u64> {
        self.selectors[0].labels.as_ref().map(label_keys::of_selector).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub counts: FxHashMap<Domain, u32>,
    /// Of a spreading tally: how many domains have each non-zero count.
    histogram: BTreeMap<u32, u32>,
}

/// The nodes that define a spread constraint's domains.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ScopeKey {
    topology: TopologyKey,
    required: Vec<TopologyKey>,
    /// Without whichever of selectors and tolerations the constraint ignores.
    placement: Placement,
    honors_taints: bool,
}

#[derive(Debug, Default)]
pub(super) struct Scope {
    /// The number of nodes in each.
    pub domains: FxHashMap<Domain, u32>,
    pub includes: Vec<bool>,
}

impl Scope {
    fn count_node(&mut self, key: &ScopeKey, node: NodeView<'_>, sign: i32) {
        let included = key.required.iter().all(|&required| node.domain(required).is_some())
            && key.placement.selects(&node.slot.name, &node)
            && (!key.honors_taints || key.placement.untolerated(&node.class.taints).is_none());
        if self.includes.len() <= node.id.index() {
            self.includes.resize(node.id.index() + 1, false);
        }
        self.includes[node.id.index()] = included;
        if let Some(domain) = node.domain(key.topology).filter(|_| included) {
            adjust(&mut self.domains, domain, sign);
        }
    }
}

#[derive(Debug)]
pub(super) struct SpreadRule {
    pub tally: TallyId,
    pub scope: ScopeId,
    pub max_skew: u32,
    pub min_domains: u32,
}

/// The tallies that a class's own terms read.
#[derive(Debug, Default)]
pub(super) struct Rules {
    pub affinity: Vec<TallyId>,
    pub anti_affinity: Vec<TallyId>,
    pub spread: Vec<SpreadRule>,
    pub preferred: Vec<(i32, TallyId)>,
    pub preferred_spread: Vec<SpreadRule>,
}

#[derive(Debug, Default)]
pub(super) struct ClassLinks {
    /// The tallies whose selectors match it.
    pub counted_in: Vec<TallyId>,
    /// The tallies of other pods' terms that match it.
    pub feels: Vec<TallyId>,
    /// The tallies of its own terms, for others to feel.
    exerts: Vec<TallyId>,
    rules: Option<Box<Rules>>,
}

impl ClassLinks {
    pub fn rules(&self) -> &Rules {
        self.rules.as_ref().expect("a class is prepared before it is placed")
    }

    fn list_for(&mut self, members: Members) -> &mut Vec<TallyId> {
        match members {
            Members::Matching | Members::Spreading(_) => &mut self.counted_in,
            Members::Repelling | Members::Attracting(_) => &mut self.feels,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Topology {
    /// Whether preferences are counted too. It is set before any class is added.
    pub scoring: bool,
    pub tallies: Pool<TallyId, TallyKey, Tally>,
    pub scopes: Pool<ScopeId, ScopeKey, Scope>,
    namespaces: FxHashMap<Name, Labels>,
    classes_by_label: BTreeSet<(u64, ClassId)>,
    tallies_by_label: BTreeSet<(u64, TallyId)>,
}

fn filed_under<I: Id + Ord>(index: &BTreeSet<(u64, I)>, labels: impl IntoIterator<Item = u64>) -> Vec<I> {
    let under = |label| index.range((label, I::at(0))..=(label, I::at(usize::MAX))).map(|&(_, id)| id);
    let mut found: Vec<I> = labels.into_iter().flat_map(under).collect();
    found.sort_unstable();
    found.dedup();
    found
}

impl Topology {
    /// The count in the node's domain, or `None` if the node lacks the label.
    pub fn count(&self, tally: TallyId, node: NodeView<'_>) -> Option<u32> {
        let tally = &self.tallies[tally];
        node.domain(tally.key.topology).map(|domain| tally.state.counts.get(&domain).copied().unwrap_or(0))
    }

    /// The count that skew is measured from.
    pub fn minimum(&self, rule: &SpreadRule) -> u32 {
        let (tally, domains) = (&self.tallies[rule.tally].state, self.scopes[rule.scope].state.domains.len());
        if domains < rule.min_domains as usize || tally.counts.len() < domains {
            return 0;
        }
        tally.histogram.first_key_value().map_or(0, |(&count, _)| count)
    }

    pub fn count_node(&mut self, node: NodeView<'_>, sign: i32) {
        for scope in self.scopes.values_mut() {
            scope.state.count_node(&scope.key, node, sign);
        }
    }

    pub fn count_pods(&mut self, links: &ClassLinks, node: NodeView<'_>, change: i32) {
        for &tally in links.counted_in.iter().chain(&links.exerts) {
            self.count_in(tally, node, change);
        }
    }

    fn count_in(&mut self, tally: TallyId, node: NodeView<'_>, change: i32) {
        let tally = &mut self.tallies[tally];
        let Some(domain) = node.domain(tally.key.topology) else { return };
        let Members::Spreading(scope) = tally.key.members else {
            adjust(&mut tally.state.counts, domain, change);
            return;
        };
        if !self.scopes[scope].state.includes[node.id.index()] {
            return;
        }
        let now = adjust(&mut tally.state.counts, domain, change);
        let histogram = &mut tally.state.histogram;
        if let std::collections::btree_map::Entry::Occupied(mut before) =
            histogram.entry(now.wrapping_add_signed(-change))
        {
            *before.get_mut() -= 1;
            if *before.get() == 0 {
                before.remove();
            }
        }
        if now > 0 {
            *histogram.entry(now).or_default() += 1;
        }
    }

    fn selects(&self, tally: TallyId, class: &PodClass) -> bool {
        let key = &self.tallies[tally].key;
        let namespace = self.namespaces.get(&class.namespace);
        !(class.terminating && matches!(key.members, Members::Spreading(_)))
            && key.selectors.iter().all(|pods| pods.matches(&class.namespace, &namespace, &class.labels))
    }

    pub fn add_class(&mut self, classes: &mut Classes, nodes: &Nodes, id: ClassId) {
        let class = &mut classes[id];
        self.classes_by_label.extend(label_keys::of_labels(&class.key.labels).map(|label| (label, id)));
        for tally in filed_under(&self.tallies_by_label, label_keys::of_labels(&class.key.labels)) {
            if self.selects(tally, &class.key) {
                class.state.links.list_for(self.tallies[tally].key.members).push(tally);
            }
        }
        let shape = class.key.shape.clone();
        let repelling = shape.anti_affinity.iter().map(|term| TallyKey::new(term, Members::Repelling));
        let attracting = (shape.affinity.iter().map(|term| (1, term)))
            .chain(shape.preferences.pods.iter().map(|(weight, term)| (*weight, term)))
            .map(|(weight, term)| TallyKey::new(term, Members::Attracting(weight)));
        let keys: Vec<_> = repelling.chain(attracting.filter(|_| self.scoring)).collect();
        classes[id].state.links.exerts = keys.into_iter().map(|key| self.acquire(classes, nodes, key)).collect();
    }

    pub fn remove_class(&mut self, classes: &mut Classes, id: ClassId) {
        for label in label_keys::of_labels(&classes[id].key.labels) {
            self.classes_by_label.remove(&(label, id));
        }
        let links = std::mem::take(&mut classes[id].state.links);
        let rules = links.rules.unwrap_or_default();
        let spread = || rules.spread.iter().chain(&rules.preferred_spread);
        let plain = links.exerts.iter().chain(&rules.affinity).chain(&rules.anti_affinity).copied();
        for tally in plain.chain(rules.preferred.iter().map(|&(_, tally)| tally)).chain(spread().map(|rule| rule.tally))
        {
            if self.tallies.has_one_user(tally) {
                self.unlink(classes, tally);
            }
            self.tallies.release(tally);
        }
        for rule in spread() {
            self.scopes.release(rule.scope);
        }
    }

    pub fn prepare(&mut self, classes: &mut Classes, nodes: &Nodes, id: ClassId) {
        if classes[id].state.links.rules.is_some() {
            return;
        }
        let shape = classes[id].key.shape.clone();
        let mut rules = Rules::default();
        // A pod counts for required affinity only if it matches all the terms at once.
        let all_terms: Vec<_> = shape.affinity.iter().map(|term| term.pods.clone()).collect();
        for term in &shape.affinity {
            let key = TallyKey { selectors: all_terms.clone(), ..TallyKey::new(term, Members::Matching) };
            rules.affinity.push(self.acquire(classes, nodes, key));
        }
        for term in &shape.anti_affinity {
            rules.anti_affinity.push(self.acquire(classes, nodes, TallyKey::new(term, Members::Matching)));
        }
        rules.spread = self.spread_rules(classes, nodes, &shape.placement, &shape.spread, true);
        if self.scoring {
            for (weight, term) in &shape.preferences.pods {
                rules.preferred.push((*weight, self.acquire(classes, nodes, TallyKey::new(term, Members::Matching))));
            }
            let own = &shape.preferences.spread;
            let by_default = own.is_empty() && shape.spread.is_empty();
            let soft = if by_default { default_spread(&classes[id].key) } else { own.clone() };
            rules.preferred_spread = self.spread_rules(classes, nodes, &shape.placement, &soft, !by_default);
        }
        classes[id].state.links.rules = Some(Box::new(rules));
    }

    fn spread_rules(
        &mut self,
        classes: &mut Classes,
        nodes: &Nodes,
        placement: &Placement,
        constraints: &[Spread],
        needs_all_keys: bool,
    ) -> Vec<SpreadRule> {
        let keys = || constraints.iter().map(|spread| TopologyKey::of(&spread.term.topology_key));
        let rule = |(spread, topology): (&Spread, TopologyKey)| {
            let mut placement = placement.clone();
            if !spread.honors_affinity {
                (placement.selector, placement.affinity) = (Selector::default(), None);
            }
            placement.tolerations.retain(|_| spread.honors_taints);
            let required = keys().filter(|_| needs_all_keys).collect();
            let key = ScopeKey { topology, required, placement, honors_taints: spread.honors_taints };
            let (scope, _) = self.scopes.acquire(key, |key| {
                let mut scope = Scope::default();
                nodes.slots.iter().for_each(|(id, _)| scope.count_node(key, nodes.view(id), 1));
                scope
            });
            let tally = self.acquire(classes, nodes, TallyKey::new(&spread.term, Members::Spreading(scope)));
            SpreadRule { tally, scope, max_skew: spread.max_skew, min_domains: spread.min_domains }
        };
        constraints.iter().zip(keys()).map(rule).collect()
    }

    fn acquire(&mut self, classes: &mut Classes, nodes: &Nodes, key: TallyKey) -> TallyId {
        let (tally, fresh) = self.tallies.acquire(key, |_| Tally::default());
        if fresh {
            self.link(classes, nodes, tally);
        }
        tally
    }

    /// Ties the tally to the classes that it selects, and counts their pods.
    fn link(&mut self, classes: &mut Classes, nodes: &Nodes, tally: TallyId) {
        let (labels, members) = (self.tallies[tally].key.labels(), self.tallies[tally].key.members);
        self.tallies_by_label.extend(labels.iter().map(|&label| (label, tally)));
        for id in filed_under(&self.classes_by_label, labels) {
            let class = &mut classes[id];
            if !self.selects(tally, &class.key) {
                continue;
            }
            class.state.links.list_for(members).push(tally);
            if matches!(members, Members::Matching | Members::Spreading(_)) {
                class.state.on.iter().for_each(|(&node, &count)| self.count_in(tally, nodes.view(node), count as i32));
            }
        }
    }

    fn unlink(&mut self, classes: &mut Classes, tally: TallyId) {
        let (labels, members) = (self.tallies[tally].key.labels(), self.tallies[tally].key.members);
        for &label in &labels {
            self.tallies_by_label.remove(&(label, tally));
        }
        for id in filed_under(&self.classes_by_label, labels) {
            classes[id].state.links.list_for(members).retain(|&linked| linked != tally);
        }
        if matches!(members, Members::Matching | Members::Spreading(_)) {
            self.tallies[tally].state = Tally::default();
        }
    }

    pub fn set_namespace(&mut self, classes: &mut Classes, nodes: &Nodes, name: &Name, labels: Option<Labels>) {
        if self.namespaces.get(name) == labels.as_ref() {
            return;
        }
        match labels {
            Some(labels) => self.namespaces.insert(name.clone(), labels),
            None => self.namespaces.remove(name),
        };
        let by_namespace = |key: &TallyKey| key.selectors.iter().any(|pods| pods.namespace_labels.is_some());
        let affected: Vec<_> =
            self.tallies.iter().filter(|(_, tally)| by_namespace(&tally.key)).map(|(id, _)| id).collect();
        for tally in affected {
            self.unlink(classes, tally);
            self.link(classes, nodes, tally);
        }
    }
}

/// The scheduler spreads the pods of one controller. The labels that they share stand for its selector.
fn default_spread(class: &PodClass) -> Vec<Spread> {
    let shared = class.labels.filtered(|key, _| !PER_POD_LABELS.contains(&key));
    let pods = PodSelector::in_namespace(&class.namespace, Some(Selector::equal_to(&shared)));
    let constraint = |(key, max_skew): (&str, u32)| Spread {
        term: PodTerm { pods: pods.clone(), topology_key: key.into() },
        max_skew,
        min_domains: 1,
        honors_affinity: true,
        honors_taints: false,
    };
    DEFAULT_SPREAD.into_iter().filter(|_| class.shape.preferences.spreads_by_default).map(constraint).collect()
}
