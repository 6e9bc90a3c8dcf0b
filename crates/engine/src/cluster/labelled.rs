//! Finds the nodes with a label, so that a pod which is tied to a few nodes does not visit the rest.

use std::collections::BTreeSet;

use plimsoll_model::{Name, Operator, Placement};
use rustc_hash::FxHashSet;

use super::topology::TopologyKey;
use super::{ClassState, Domain, NodeId, NodeView, Nodes};

pub(super) type Label = (TopologyKey, Domain);

pub(super) fn label((key, value): (&Name, &Name)) -> Label {
    (TopologyKey::of(key), Domain::of(value))
}

/// Those that any node which it selects has.
pub(crate) fn insisted_on(placement: &Placement) -> impl Iterator<Item = (&Name, &Name)> {
    let only_term = placement.affinity.iter().filter(|affinity| affinity.terms.len() == 1).flat_map(|it| &it.terms);
    let all = placement.selector.requirements().iter().chain(only_term.flat_map(|term| &term.match_expressions));
    let exact = all.filter(|asked| asked.operator == Operator::In && asked.values.len() == 1);
    exact.map(|asked| (&asked.key, &asked.values[0]))
}

impl ClassState {
    pub(super) fn label_missing_from(&self, node: NodeView<'_>) -> Option<Label> {
        self.insists_on.iter().copied().find(|&(key, value)| node.value_of(key) != Some(value))
    }
}

/// Only under the keys that some pod has insisted on, since nodes are added and taken away far more often.
#[derive(Debug, Default)]
pub(super) struct Labelled {
    keys: FxHashSet<TopologyKey>,
    nodes: BTreeSet<(Label, NodeId)>,
}

impl Labelled {
    pub fn watch(&mut self, key: TopologyKey, nodes: &Nodes) {
        if self.keys.insert(key) {
            self.nodes
                .extend(nodes.slots.iter().filter_map(|(id, _)| Some(((key, nodes.view(id).value_of(key)?), id))));
        }
    }

    pub fn count_node(&mut self, node: NodeView<'_>, sign: i32) {
        let hostname = node.slot.hostname.as_ref().map(|&(_, value)| (TopologyKey::Hostname, value));
        for label in node.shared.domains.iter().copied().chain(hostname).filter(|(key, _)| self.keys.contains(key)) {
            if sign > 0 {
                self.nodes.insert((label, node.id));
            } else {
                self.nodes.remove(&(label, node.id));
            }
        }
    }

    pub fn nodes_with(&self, label: Label, from: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes.range((label, from)..).map_while(move |&(found, node)| (found == label).then_some(node))
    }
}
