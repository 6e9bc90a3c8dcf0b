//! A group's instances: reading them, and changing how many there are.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{CloudError, GroupSize, Machine, MachineState, Name};

use super::Aws;
use super::api::{Query, error_kind};
use super::scope::Member;
use super::wire::{Activity, Asg, Ec2Instance, Instance, Reservation};
use crate::remote::{Cause, Errand, Fault};
use crate::{now, warn_once};

const MAX_TERMINATIONS: usize = 100;
const MAX_FILTER_VALUES: usize = 200;
/// Stands for a machine that AWS has failed to launch, and so has no id for.
const PLACEHOLDER: &str = "aws:///unfilled/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Launching,
    InService,
    EnteringStandby,
    Standby,
    Leaving,
    /// Not a machine of the group any more, or not yet.
    Outside,
}

impl Instance {
    pub fn provider_id(&self) -> Name {
        format!("aws:///{}/{}", self.availability_zone, self.instance_id).into()
    }

    pub fn stage(&self) -> Stage {
        match self.lifecycle_state.split(':').next().unwrap_or_default() {
            "Pending" => Stage::Launching,
            "EnteringStandby" => Stage::EnteringStandby,
            "Standby" => Stage::Standby,
            "Terminating" | "Detaching" => Stage::Leaving,
            "Terminated" | "Detached" | "Warmed" => Stage::Outside,
            _ => Stage::InService,
        }
    }

    fn is_desired(&self) -> bool {
        matches!(self.stage(), Stage::Launching | Stage::InService)
    }

    fn is_parked(&self) -> bool {
        matches!(self.stage(), Stage::EnteringStandby | Stage::Standby)
    }
}

impl Asg {
    fn count(&self, counts: fn(&Instance) -> bool) -> u32 {
        self.instances.iter().filter(|instance| counts(instance)).count() as u32
    }

    pub fn target(&self) -> u32 {
        self.desired_capacity + self.count(Instance::is_parked)
    }

    fn unfilled(&self) -> u32 {
        self.desired_capacity.saturating_sub(self.count(Instance::is_desired))
    }

    /// Instances beyond the desired capacity, which scale-in protection can keep for good.
    fn surplus(&self) -> u32 {
        self.count(Instance::is_desired).saturating_sub(self.desired_capacity)
    }

    /// The instance ids of those of the machines that pass the test.
    pub fn among(&self, machines: &BTreeSet<&Name>, passes: impl Fn(&Instance) -> bool) -> Vec<Name> {
        let named = self.instances.iter().filter(|instance| machines.contains(&instance.provider_id()));
        named.filter(|instance| passes(instance)).map(|instance| instance.instance_id.clone()).collect()
    }

    pub fn call(&self, action: &'static str) -> Query {
        Query::auto_scaling(action).with("AutoScalingGroupName", &self.name)
    }

    fn placeholder(&self, number: u32) -> Name {
        format!("{PLACEHOLDER}{}/unfilled-{number}", self.name).into()
    }
}

/// `power` has EC2's state of each instance in standby. One that runs is a working node, whatever the group calls it.
fn machine(instance: &Instance, power: &BTreeMap<Name, Name>) -> Option<Machine> {
    let state = match (instance.stage(), power.get(&instance.instance_id).map(Name::as_str)) {
        (Stage::Outside, _) => return None,
        (Stage::Leaving, _) => MachineState::Deleting,
        (Stage::Launching, _) => MachineState::Creating,
        (Stage::EnteringStandby, _) | (Stage::Standby, Some("stopping")) => MachineState::Suspending,
        (Stage::Standby, Some("stopped")) => MachineState::Suspended,
        (Stage::Standby, Some("pending")) => MachineState::Resuming,
        (Stage::Standby | Stage::InService, _) => MachineState::Running,
    };
    Some(Machine { id: instance.provider_id(), state })
}

impl Aws {
    pub(super) async fn instances(&self, errand: Errand, query: Query) -> Result<Vec<Ec2Instance>, Fault> {
        let reservations: Vec<Reservation> = self.api.list(errand, query.with("MaxResults", 1000)).await?;
        Ok(reservations.into_iter().flat_map(|reservation| reservation.instances_set.member).collect())
    }

    /// EC2's state of each of the instances that it knows. Naming an unknown one outside a filter would fail the call.
    pub(super) async fn power(&self, errand: Errand, ids: &[Name]) -> Result<BTreeMap<Name, Name>, Fault> {
        let mut states = BTreeMap::new();
        for ids in ids.chunks(MAX_FILTER_VALUES) {
            let instances =
                self.instances(errand, Query::ec2("DescribeInstances").filter(1, "instance-id", ids)).await?;
            states.extend(instances.into_iter().map(|instance| (instance.instance_id, instance.instance_state.name)));
        }
        Ok(states)
    }

    pub(super) async fn measure(
        &self,
        asg: &Asg,
        power: &Result<BTreeMap<Name, Name>, Fault>,
    ) -> Result<GroupSize, Fault> {
        let none = BTreeMap::new();
        let power = if asg.count(Instance::is_parked) == 0 { &none } else { power.as_ref().map_err(Fault::clone)? };
        let mut machines: Vec<_> = asg.instances.iter().filter_map(|instance| machine(instance, power)).collect();
        if let Some(error) = self.launch_failure(asg).await {
            let failed = |number| Machine { id: asg.placeholder(number), state: MachineState::Failed(error.clone()) };
            machines.extend((0..asg.unfilled()).map(failed));
        }
        Ok(GroupSize { target: asg.target(), machines })
    }

    /// A failure from before the group was last whole, or last grew, is about some other order.
    fn forget_failures(&self, asg: &Asg) {
        self.failures_since.lock().expect("nothing panics with it").insert(asg.name.clone(), now());
    }

    async fn launch_failure(&self, asg: &Asg) -> Option<CloudError> {
        if asg.unfilled() == 0 {
            self.forget_failures(asg);
            return None;
        }
        let since =
            *self.failures_since.lock().expect("nothing panics with it").entry(asg.name.clone()).or_insert_with(now);
        let newest =
            self.api.page::<Activity>(Errand::POLL, asg.call("DescribeScalingActivities").with("MaxRecords", 20)).await;
        let unknown = |fault| warn_once(format!("cannot tell why group {} is short: {fault}", asg.name));
        let is_failed_launch = |activity: &Activity| {
            activity.status_code == "Failed"
                && activity.description.starts_with("Launching")
                && activity.start_time >= since
        };
        let Activity { status_message, .. } = newest.map_err(unknown).ok()?.items.into_iter().find(is_failed_launch)?;
        Some(CloudError::new(error_kind(&status_message), status_message))
    }

    async fn set_desired(&self, errand: Errand, asg: &Asg, desired: u32) -> Result<(), Fault> {
        let query = asg.call("SetDesiredCapacity").with("DesiredCapacity", desired).with("HonorCooldown", false);
        self.api.change(errand, query).await?;
        if desired != asg.desired_capacity {
            self.lag.supersede(asg);
        }
        Ok(())
    }

    pub(super) async fn grow(
        &self,
        errand: Errand,
        Member { asg, bounds, .. }: &Member,
        count: u32,
    ) -> Result<(), Fault> {
        Fault::unless_within(bounds.max, asg.target() + asg.surplus(), count)?;
        self.forget_failures(asg);
        self.set_desired(errand, asg, asg.desired_capacity + asg.surplus() + count).await
    }

    /// Below its instances, the group would pick one to terminate.
    pub(super) async fn withdraw(&self, errand: Errand, asg: &Asg, count: u32) -> Result<(), Fault> {
        Fault::unless_unfilled(asg.unfilled(), count)?;
        self.set_desired(errand, asg, asg.desired_capacity - count).await
    }

    /// An instance that is already leaving is passed over, or the target would fall twice for it.
    pub(super) async fn terminate(&self, errand: Errand, asg: &Asg, machines: &BTreeSet<&Name>) -> Result<(), Fault> {
        let unfilled = (0..asg.unfilled()).filter(|number| machines.contains(&asg.placeholder(*number))).count() as u32;
        let mut begun = unfilled > 0;
        if begun {
            self.withdraw(errand, asg, unfilled).await?;
        }
        let (mut desired, mut beyond) =
            (asg.among(machines, Instance::is_desired), asg.among(machines, Instance::is_parked));
        beyond.extend(desired.drain(..desired.len().min(asg.surplus() as usize)));
        for (ids, decrement) in [(desired, true), (beyond, false)] {
            for batch in ids.chunks(MAX_TERMINATIONS) {
                let action = "TerminateInstanceInAutoScalingGroup";
                let query = match batch {
                    [id] => Query::auto_scaling(action).with("InstanceId", id),
                    _ => asg.call(action).list("InstanceIds", batch),
                };
                let outcome = self.api.change(errand, query.with("ShouldDecrementDesiredCapacity", decrement)).await;
                // AWS does not say that it refuses a batch whole.
                let in_part = |fault: &Fault| begun || (batch.len() > 1 && !matches!(fault.cause, Cause::Throttled(_)));
                outcome.map_err(|fault| if in_part(&fault) { fault.midway() } else { fault })?;
                if decrement {
                    self.lag.supersede(asg);
                }
                begun = true;
            }
        }
        Ok(())
    }
}
