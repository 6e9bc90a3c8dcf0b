//! What a group's next node will be like: the provider's word, corrected by the nodes that it has delivered.

use plimsoll_model::storage::AttachLimits;
use plimsoll_model::well_known::{HOSTNAME, INSTANCE_TYPE};
use plimsoll_model::{Kind, Name, NodeTemplate, Resources, Role};

use super::node::NodeState;
use crate::NodeSettings;
use crate::cluster::{ClassId, Cluster, NodeClass, NodeFacts, NodeId, Snapshot};
use crate::workloads::Daemon;

/// Two are enough to tell a group's labels from those of one node.
pub(super) const SAMPLES: usize = 3;

/// What a group's nodes turned out to be. It outlasts them, or a group at zero would repeat its mistake.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Learned {
    pub node: NodeTemplate,
    attach_limits: Option<AttachLimits>,
    /// Static pods, and per-node pods that no DaemonSet accounts for.
    residents: Resources,
}

/// Whether the node was made from this template, rather than from an earlier one.
pub(super) fn resembles(sample: &NodeState, promised: Option<&NodeTemplate>) -> bool {
    let types =
        promised.and_then(|promised| promised.labels.get(INSTANCE_TYPE)).zip(sample.node.labels.get(INSTANCE_TYPE));
    types.is_none_or(|(promised, actual)| promised == actual)
}

/// `samples` are ready nodes, newest first.
pub(super) fn learn(
    samples: &[&NodeState],
    promised: Option<&NodeTemplate>,
    snapshot: &Snapshot,
    settings: &NodeSettings,
) -> Option<Learned> {
    let newest = samples.first()?;
    let node = &newest.node;
    let on_all =
        |key: &str, value: &str| samples.iter().all(|sample| sample.node.labels.get(key).is_some_and(|v| v == value));
    let own = |key: &str, value: &str| {
        key == HOSTNAME || value == node.name || node.provider_id.ends_with(&format!("/{value}"))
    };
    let shared = node.labels.filtered(|key, value| on_all(key, value) && !own(key, value));
    let current = settings.lasting(&node.taints);
    let on_every_sample = |taint: &_| samples.iter().all(|sample| sample.node.taints.contains(taint));

    // An older node may have been labelled or tainted by hand, or predate the template. It only adds to the promise.
    let born_with = newest.birth_taints.as_ref();
    let mut allocatable = node.allocatable.clone();
    let (labels, taints) = match (promised, born_with) {
        (None, _) => (shared, current.into_iter().filter(on_every_sample).collect()),
        (Some(promised), Some(born_with)) => (
            promised.labels.filtered(|key, _| node.labels.get(key).is_some()).merged(&shared),
            born_with
                .iter()
                .filter(|taint| current.contains(taint) || promised.taints.contains(taint))
                .cloned()
                .collect(),
        ),
        (Some(promised), None) => {
            allocatable.fill_from(&promised.allocatable);
            (shared.merged(&promised.labels), settings.lasting(&promised.taints))
        }
    };
    let mut residents = Resources::default();
    for entry in snapshot.pods_on(&node.name).filter(|entry| entry.pod.role != Role::Workload) {
        if entry.pod.owner.as_ref().is_none_or(|owner| owner.kind != Some(Kind::DaemonSet)) {
            residents.add(&entry.pod.shape.requests, 1);
        }
    }
    let attach_limits = snapshot.attach_limits(&node.name).cloned();
    Some(Learned {
        node: NodeTemplate { labels, taints, capacity: node.capacity.clone(), allocatable },
        attach_limits,
        residents,
    })
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    pub class: NodeClass,
    pub capacity: Resources,
    /// Less what static pods take.
    pub allocatable: Resources,
    pub daemons: Vec<Daemon>,
    /// No DaemonSet that selects it is left without room.
    pub holds_all_daemons: bool,
    /// What is left for other pods.
    pub room: Resources,
}

impl Template {
    pub(super) fn new(
        promised: Option<&NodeTemplate>,
        learned: Option<&Learned>,
        daemons: &[Daemon],
        cluster: &mut Cluster,
        settings: &NodeSettings,
    ) -> Option<Self> {
        let node = learned.map(|learned| &learned.node).or(promised)?;
        let mut allocatable = node.allocatable.clone();
        learned.into_iter().for_each(|learned| allocatable.add(&learned.residents, -1));
        let class = NodeClass {
            labels: match node.labels.get(HOSTNAME) {
                Some(_) => node.labels.filtered(|key, _| key != HOSTNAME),
                None => node.labels.clone(),
            },
            taints: settings.lasting(&node.taints),
            cordoned: false,
            attach_limits: learned.and_then(|learned| learned.attach_limits.clone()),
        };
        let mut template = Self {
            class,
            capacity: node.capacity.clone(),
            room: allocatable.clone(),
            allocatable,
            daemons: Vec::new(),
            holds_all_daemons: true,
        };
        if daemons.is_empty() {
            return Some(template);
        }
        let probe = template.spawn(cluster, 0);
        template.daemons =
            daemons.iter().filter(|daemon| start_daemon(cluster, daemon.class, probe)).cloned().collect();
        let selecting = daemons.iter().filter(|daemon| cluster.accepts(daemon.class, probe).is_ok());
        template.holds_all_daemons = selecting.count() == template.daemons.len();
        template.room = cluster.free(probe).clone();
        cluster.remove_node(probe);
        Some(template)
    }

    /// Adds a node of this kind, with its DaemonSet pods and no tier. `serial` makes its hostname unique.
    pub fn spawn(&self, cluster: &mut Cluster, serial: u64) -> NodeId {
        // No real node can have this name.
        let name = Name::from(format!("new:{serial}"));
        let facts = NodeFacts {
            hostname: Some(name.clone()),
            name,
            class: self.class.clone(),
            allocatable: self.allocatable.clone(),
        };
        let node = cluster.add_node(facts);
        self.daemons.iter().for_each(|daemon| cluster.add_pods(daemon.class, node, 1));
        node
    }
}

/// Adds the pod if it would run there.
pub(super) fn start_daemon(cluster: &mut Cluster, class: ClassId, node: NodeId) -> bool {
    let fits = cluster.prospect(class, node).is_ok();
    if fits {
        cluster.add_pods(class, node, 1);
    }
    fits
}
