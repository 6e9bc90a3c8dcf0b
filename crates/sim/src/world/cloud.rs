//! The cloud's groups and machines, and the Nodes that they become.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_engine::cluster::Tier;
use plimsoll_engine::{CallError, Marks, ObjectRef, Observation, Shrink};
use plimsoll_model::well_known::HOSTNAME;
use plimsoll_model::{
    CloudError, CloudErrorKind, Group, GroupSize, Key, Kind, Machine, MachineState, Name, Node, NodeGroupSpec, Object,
    OrderOutcome, Recipe, Time,
};

use super::{Timer, World};
use crate::{Deed, Record};

const ID_PREFIX: &str = "sim://";
const DELETION_TIME: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct CloudMachine {
    pub state: MachineState,
    /// It is suspended, or was when its deletion began.
    pub asleep: bool,
    /// For one hour, as it is now.
    pub price: f64,
    priced_since: Time,
    paid: f64,
}

impl CloudMachine {
    /// It is paid for from its order.
    pub fn cost_until(&self, end: Time) -> f64 {
        self.paid + self.price * end.since(self.priced_since).as_secs_f64() / 3600.0
    }

    pub(super) fn reprice(&mut self, now: Time, price: f64) {
        (self.paid, self.priced_since, self.price) = (self.cost_until(now), now, price);
    }
}

#[derive(Debug)]
pub(crate) struct CloudGroup {
    pub spec: NodeGroupSpec,
    pub group: Group,
    /// By the name of the Node that each has or would have.
    pub machines: BTreeMap<Name, CloudMachine>,
    /// The part of its target that the cloud has found no machines for.
    pub unfilled: u32,
    pub made: u64,
}

fn machine_id(node: &str) -> Name {
    [ID_PREFIX, node].into_iter().collect()
}

pub(crate) fn machine_name(id: &str) -> &str {
    id.strip_prefix(ID_PREFIX).unwrap_or_default()
}

impl CloudGroup {
    pub fn empty(spec: NodeGroupSpec, group: Group) -> Self {
        Self { spec, group, machines: BTreeMap::new(), unfilled: 0, made: 0 }
    }

    pub fn size(&self) -> GroupSize {
        let machines =
            self.machines.iter().map(|(name, machine)| Machine { id: machine_id(name), state: machine.state.clone() });
        let target = self.machines.values().filter(|machine| machine.state != MachineState::Deleting).count();
        GroupSize { target: target as u32 + self.unfilled, machines: machines.collect() }
    }

    pub(super) fn add_machine(&mut self, now: Time) -> Name {
        self.made += 1;
        let name = Name::from(format!("{}-{}", self.group.name, self.made));
        let price = self.group.price.unwrap_or(0.0);
        self.machines.insert(
            name.clone(),
            CloudMachine { state: MachineState::Creating, asleep: false, price, priced_since: now, paid: 0.0 },
        );
        name
    }
}

impl World {
    pub(super) fn set_group(&mut self, spec: NodeGroupSpec, group: Group) {
        self.changes.push(Observation::CloudChanged(None));
        if let Some(known) = self.groups.get_mut(&group.name) {
            return (known.spec, known.group) = (spec, group);
        }
        let name = group.name.clone();
        let made = self.made_by_former_groups.remove(&name).unwrap_or(0);
        let mut group = CloudGroup { made, ..CloudGroup::empty(spec, group) };
        let machines: Vec<_> = (0..group.spec.size).map(|_| group.add_machine(self.now)).collect();
        self.groups.insert(name.clone(), group);
        machines.iter().for_each(|machine| self.join(&name, machine));
    }

    /// Does nothing if the group exists, or if the menu has no such thing.
    pub(crate) fn create_group(&mut self, recipe: &Recipe) {
        let group = recipe.node_group();
        if let Ok(resolved) = group.resolve(&self.menu.catalog)
            && !self.groups.contains_key(&resolved.name)
        {
            self.set_group(group.spec, resolved);
        }
    }

    pub(super) fn remove_group(&mut self, name: &Name) {
        let machines: Vec<_> =
            self.groups.get(name).into_iter().flat_map(|group| group.machines.keys().cloned()).collect();
        machines.iter().for_each(|machine| self.destroy_machine(name, machine));
        self.made_by_former_groups.extend(self.groups.remove(name).map(|group| (name.clone(), group.made)));
        self.changes.push(Observation::CloudChanged(None));
    }

    pub(super) fn record(&mut self, deed: Deed, group: &Name, node: Option<&Name>) {
        self.records.push(Record {
            at: self.now.since(self.began),
            deed,
            group: group.clone(),
            node: node.cloned(),
            pod: None,
        });
    }

    /// Adds machines, as far as the stock goes. The cloud knows of no other limit.
    pub fn order(&mut self, name: &Name, count: u32) -> OrderOutcome {
        let Some(group) = self.groups.get_mut(name) else {
            return OrderOutcome::Refused { accepted: 0, error: CloudError::other("there is no such group") };
        };
        let accepted =
            group.spec.stock.map_or(count, |stock| stock.saturating_sub(group.machines.len() as u32).min(count));
        for machine in (0..accepted).map(|_| group.add_machine(self.now)).collect::<Vec<_>>() {
            self.record(Deed::Create, name, Some(&machine));
            self.timers.insert((self.now + self.cold_start.draw(&mut self.rng), Timer::Booted(name.clone(), machine)));
        }
        (accepted..count).for_each(|_| self.record(Deed::Refused, name, None));
        if accepted == count {
            return OrderOutcome::Accepted;
        }
        OrderOutcome::Refused {
            accepted,
            error: CloudError::new(CloudErrorKind::Stockout, "the cloud is out of stock"),
        }
    }

    pub(super) fn shrink(&mut self, name: &Name, shrink: &Shrink) -> Result<(), CallError> {
        let refusal = |cause| CallError::Refused(CloudError::other(cause));
        let group = self.groups.get_mut(name).ok_or_else(|| refusal("there is no such group"))?;
        match shrink {
            Shrink::Unfilled(count) => {
                let left = group.unfilled.checked_sub(*count);
                group.unfilled = left.ok_or_else(|| refusal("the target would fall below the group's machines"))?;
            }
            Shrink::Group if group.group.auto_created && group.machines.is_empty() && group.unfilled == 0 => {
                self.remove_group(name);
            }
            Shrink::Group => return Err(refusal("the group is not an empty, auto-created one")),
            Shrink::Machines(machines) => {
                let find = |id: &Name| Some(group.machines.get_key_value(machine_name(id))?.0.clone());
                let names: Option<Vec<_>> = machines.iter().map(|machine| find(&machine.id)).collect();
                for machine in names.ok_or_else(|| refusal("the group has no such machine"))? {
                    self.begin_deletion(name, &machine);
                }
            }
        }
        self.changes.push(Observation::CloudChanged(Some(name.clone())));
        Ok(())
    }

    pub(crate) fn begin_deletion(&mut self, group: &Name, name: &Name) {
        if let Some(machine) = self.groups.get_mut(group).and_then(|group| group.machines.get_mut(name)) {
            machine.state = MachineState::Deleting;
            self.timers.insert((self.now + DELETION_TIME, Timer::Destroyed(group.clone(), name.clone())));
        }
    }

    pub(super) fn finish_boot(&mut self, name: &Name, machine: &Name) {
        let Some(group) = self.groups.get(name) else { return };
        if group.spec.joins
            && group.machines.get(machine).is_some_and(|machine| machine.state == MachineState::Creating)
        {
            self.join(name, machine);
        }
    }

    fn join(&mut self, group: &Name, name: &Name) {
        let uid = self.new_uid();
        let Some(group) = self.groups.get_mut(group) else { return };
        let template = group.group.template.clone().unwrap_or_default();
        group.machines.entry(name.clone()).and_modify(|machine| machine.state = MachineState::Running);
        self.set_node(Node {
            name: name.clone(),
            uid,
            provider_id: machine_id(name),
            created: self.now,
            labels: template.labels.with(HOSTNAME, name),
            taints: template.taints,
            capacity: template.capacity,
            allocatable: template.allocatable,
            ready: true,
            ready_changed: self.now,
            ..Node::default()
        });
    }

    /// The machine is gone at once, with its Node and whatever ran there.
    pub fn destroy_machine(&mut self, group: &Name, name: &Name) {
        let Some(machine) = self.groups.get_mut(group).and_then(|group| group.machines.remove(name)) else { return };
        *self.spent.entry(group.clone()).or_default() += machine.cost_until(self.now);
        self.record(Deed::Delete, group, Some(name));
        self.remove_node(name);
        self.changes.push(Observation::CloudChanged(Some(group.clone())));
    }

    pub fn set_node(&mut self, node: Node) {
        let id = self.snapshot.set_node(&node);
        self.snapshot.cluster.set_tier(id, node.ready.then_some(Tier::Ready));
        self.scheduler.queue.retry_all(Some(&node.name));
        self.daemons.visit(&node.name);
        self.changes.push(Observation::Changed(Object::Node(Box::new(node.clone()))));
        self.nodes.insert(node.name.clone(), node);
    }

    pub(super) fn mark(&mut self, node: &ObjectRef, marks: Marks) -> Result<(), String> {
        let known = self.nodes.get(&node.key.name).filter(|known| known.uid == node.uid).ok_or("the node is gone")?;
        let others = known.taints.iter().filter(|taint| !Marks::KEYS.contains(&taint.key.as_str()));
        let taints: Vec<_> = others.cloned().chain(marks.taints()).collect();
        if taints != known.taints {
            self.set_node(Node { taints, ..known.clone() });
        }
        Ok(())
    }

    pub(super) fn remove_node(&mut self, name: &Name) {
        if self.nodes.remove(name).is_none() {
            return;
        }
        let pods: Vec<_> = self.snapshot.pods_on(name).map(|entry| entry.pod.key.clone()).collect();
        pods.iter().for_each(|pod| self.delete_pod(pod));
        self.daemons.visit(name);
        self.snapshot.remove_node(name);
        self.scheduler.queue.retry_all(None);
        self.changes.push(Observation::Deleted(Kind::Node, Key::cluster(name.clone())));
    }
}
