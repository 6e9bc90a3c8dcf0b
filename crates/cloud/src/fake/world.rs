//! Makes the cluster match the fake cloud: a ready Node for each running machine, and running pods on it.
//! The Node of a suspended machine stays, and nothing is done for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use plimsoll_api::{Client, Error, Watch, WatchEvent, Watched};
use plimsoll_model::{Catalog, Key, Kind, MachineState, Name, Node, NodeTemplate, Object, Time};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};
use tracing::warn;

use super::fleet::{Fleet, group_of};
use super::kubelet::{self, BoundPod};
use super::machine::FakeMachine;
use super::resolve;
use crate::now;

const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const CONCURRENT_WRITES: usize = 16;
const WATCH_BUFFER: usize = 1024;

struct KnownGroup {
    fleet: Fleet,
    /// `None` while the group is invalid.
    template: Option<Arc<NodeTemplate>>,
    machines: BTreeSet<Name>,
}

enum Chore {
    Record(Box<Fleet>),
    Register { group: Name, name: Name, template: Arc<NodeTemplate> },
    Heartbeat(Node),
    Deregister(Node),
    Tend(BoundPod),
}

pub struct World {
    client: Client,
    catalog: Arc<Catalog>,
    hints: mpsc::UnboundedSender<Option<Name>>,
    groups: BTreeMap<Name, KnownGroup>,
    /// Only those of this cloud.
    nodes: BTreeMap<Name, Node>,
    /// Only those that need something done.
    pods: BTreeMap<Key, BoundPod>,
    synced: BTreeSet<Kind>,
    /// Objects to leave alone until then. It paces heartbeats and retries, and lets the watch catch up with a write.
    resting: BTreeMap<(Kind, Key), Time>,
    /// When the machines' states were last looked at.
    looked: Time,
}

impl World {
    pub fn start(client: Client, catalog: Arc<Catalog>, hints: mpsc::UnboundedSender<Option<Name>>) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        let mut groups = watch(&mut tasks, Watch::new(client.clone(), Kind::NodeGroup));
        let mut nodes = watch(&mut tasks, Watch::new(client.clone(), Kind::Node));
        let mut pods = watch(&mut tasks, Watch::new(client.clone(), Kind::Pod).with_field_selector("spec.nodeName!="));
        let mut world = Self {
            client,
            catalog,
            hints,
            groups: BTreeMap::new(),
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            synced: BTreeSet::new(),
            resting: BTreeMap::new(),
            looked: now(),
        };
        tasks.spawn(async move {
            let mut tick = interval(TICK);
            tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                tokio::select! {
                    Some((_, event)) = groups.recv() => world.see_group(event),
                    Some((_, event)) = nodes.recv() => world.see_node(event),
                    Some((_, event)) = pods.recv() => world.see_pod(event),
                    _ = tick.tick() => {
                        world.do_chores().await;
                        tick.reset();
                    }
                }
            }
        });
        tasks
    }

    fn see_group(&mut self, event: WatchEvent<Fleet>) {
        match event {
            WatchEvent::Changed(mut fleet) => {
                let name = fleet.metadata.name.clone();
                let revision = |Fleet { metadata, .. }: &Fleet| {
                    (metadata.uid.clone(), metadata.generation, metadata.annotations.clone())
                };
                let same_spec = self.groups.get(&name).is_some_and(|known| revision(&known.fleet) == revision(&fleet));
                let group = resolve(&mut fleet, &self.catalog);
                if let (Err(cause), false) = (&group, same_spec) {
                    warn!("NodeGroup {name} is invalid, and is left out: {cause}");
                }
                let template = group.ok().and_then(|group| group.template).map(Arc::new);
                let machines = fleet.machines().iter().map(|machine| machine.name.clone()).collect();
                // The Node of a deleted machine does not wait for its next heartbeat.
                for deleted in self.groups.get(&name).into_iter().flat_map(|known| known.machines.difference(&machines))
                {
                    self.resting.remove(&(Kind::Node, Key::cluster(deleted.clone())));
                }
                self.groups.insert(name.clone(), KnownGroup { fleet, template, machines });
                self.hint(same_spec.then_some(name));
            }
            WatchEvent::Deleted(key) => {
                self.groups.remove(&key.name);
                self.hint(None);
            }
            state => self.see_state(Kind::NodeGroup, &state),
        }
    }

    fn see_node(&mut self, event: WatchEvent<Object>) {
        match event {
            WatchEvent::Changed(Object::Node(node)) if group_of(&node.provider_id).is_some() => {
                self.nodes.insert(node.name.clone(), *node);
            }
            WatchEvent::Changed(_) => {}
            WatchEvent::Deleted(key) => {
                self.nodes.remove(&key.name);
                // The watch of groups may not show yet that its machine is gone too.
                self.resting.insert((Kind::Node, key), now() + RETRY);
            }
            state => self.see_state(Kind::Node, &state),
        }
    }

    fn see_pod(&mut self, event: WatchEvent<BoundPod>) {
        match event {
            WatchEvent::Changed(pod) if pod.needs_tending() => drop(self.pods.insert(pod.key(), pod)),
            WatchEvent::Changed(pod) => drop(self.pods.remove(&pod.key())),
            WatchEvent::Deleted(key) => drop(self.pods.remove(&key)),
            WatchEvent::Synced | WatchEvent::Absent | WatchEvent::Broken(_) => {}
        }
    }

    fn see_state<T>(&mut self, kind: Kind, state: &WatchEvent<T>) {
        if matches!(state, WatchEvent::Broken(_)) {
            self.synced.remove(&kind);
        } else {
            self.synced.insert(kind);
        }
    }

    fn hint(&self, group: Option<Name>) {
        // The provider is gone, and this task is about to be.
        let _ = self.hints.send(group);
    }

    /// A suspend or a resume ends by the clock, with no write for a watch to see.
    fn hint_at_switches(&mut self, now: Time) {
        let looked = std::mem::replace(&mut self.looked, now);
        let has_ended = |machine: &FakeMachine| machine.switch.is_some() && machine.state(looked) != machine.state(now);
        for (name, _) in self.groups.iter().filter(|(_, known)| known.fleet.machines().iter().any(has_ended)) {
            self.hint(Some(name.clone()));
        }
    }

    async fn do_chores(&mut self) {
        if !(self.synced.contains(&Kind::NodeGroup) && self.synced.contains(&Kind::Node)) {
            return;
        }
        let start = now();
        self.hint_at_switches(start);
        self.resting.retain(|_, until| *until > start);
        let client = &self.client;
        let run = |(subject, chore): ((Kind, Key), Chore)| async move { (subject, chore.run(client).await, chore) };
        let done: Vec<_> =
            stream::iter(self.chores(start)).map(run).buffer_unordered(CONCURRENT_WRITES).collect().await;
        for ((kind, key), outcome, chore) in done {
            let rest = match (outcome, chore) {
                (Ok(()), Chore::Heartbeat(_)) => HEARTBEAT,
                (Ok(()), Chore::Register { group, .. }) => {
                    self.hint(Some(group));
                    RETRY
                }
                // Another replica, or a user, got there first.
                (Ok(()) | Err(Error::Conflict(_) | Error::NotFound(_)), _) => RETRY,
                (Err(error), _) => {
                    warn!("the fake cloud cannot write {kind} {key}: {error}");
                    RETRY
                }
            };
            self.resting.insert((kind, key), now() + rest);
        }
    }

    fn chores(&self, now: Time) -> Vec<((Kind, Key), Chore)> {
        let mut chores = Vec::new();
        let mut add = |kind, key, chore: &dyn Fn() -> Chore| {
            let subject = (kind, key);
            if !self.resting.contains_key(&subject) {
                chores.push((subject, chore()));
            }
        };
        for (group, KnownGroup { fleet, template, .. }) in &self.groups {
            let (Some(template), Ok(object)) = (template, &fleet.group) else { continue };
            if !fleet.recorded {
                add(Kind::NodeGroup, fleet.key(), &|| Chore::Record(Box::new(fleet.clone())));
            }
            let joining = fleet
                .machines()
                .iter()
                .filter(|machine| object.spec.joins && machine.state(now) == MachineState::Running);
            for name in joining.map(|machine| &machine.name).filter(|name| !self.nodes.contains_key(*name)) {
                let register =
                    || Chore::Register { group: group.clone(), name: name.clone(), template: template.clone() };
                add(Kind::Node, Key::cluster(name.clone()), &register);
            }
        }
        let machines = self.groups.values().flat_map(|known| known.fleet.machines());
        let silent: BTreeSet<_> =
            machines.filter(|machine| machine.is_silent(now)).map(|machine| &machine.name).collect();
        let has_kubelet = |node: &Name| self.nodes.contains_key(node) && !silent.contains(node);
        for (name, node) in self.nodes.iter().filter(|(name, _)| has_kubelet(name)) {
            let group = group_of(&node.provider_id).and_then(|group| self.groups.get(group));
            let chore = match group.is_some_and(|group| group.machines.contains(name)) {
                true => Chore::Heartbeat,
                false => Chore::Deregister,
            };
            add(Kind::Node, Key::cluster(name.clone()), &|| chore(node.clone()));
        }
        for (key, pod) in self.pods.iter().filter(|(_, pod)| has_kubelet(pod.node())) {
            add(Kind::Pod, key.clone(), &|| Chore::Tend(pod.clone()));
        }
        chores
    }
}

impl Chore {
    async fn run(&self, client: &Client) -> Result<(), Error> {
        match self {
            Self::Record(fleet) => fleet.write(client).await,
            Self::Register { group, name, template } => kubelet::register(client, group, name, template).await,
            Self::Heartbeat(node) => kubelet::heartbeat(client, node).await,
            Self::Deregister(node) if machine_may_exist(client, node).await? => Ok(()),
            Self::Deregister(node) => kubelet::deregister(client, node).await,
            Self::Tend(pod) => pod.tend(client).await,
        }
    }
}

/// Asks the server, as the watch of groups may be behind that of nodes.
async fn machine_may_exist(client: &Client, node: &Node) -> Result<bool, Error> {
    let Some(group) = group_of(&node.provider_id) else { return Ok(true) };
    match Fleet::read(client, group).await {
        Ok(fleet) => Ok(!fleet.recorded || fleet.machines().iter().any(|machine| machine.name == node.name)),
        Err(Error::NotFound(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

fn watch<T: Watched>(tasks: &mut JoinSet<()>, watch: Watch) -> mpsc::Receiver<(Kind, WatchEvent<T>)> {
    let (sender, events) = mpsc::channel(WATCH_BUFFER);
    tasks.spawn(watch.run(sender));
    events
}
