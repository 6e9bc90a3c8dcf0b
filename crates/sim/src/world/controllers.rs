//! The controllers of Deployments, ReplicaSets, ReplicationControllers, StatefulSets and Jobs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::pod::PodSpec;
use plimsoll_model::{Count, Key, Kind, Name, Object, Owner, Pod, Time, Workload};
use serde::Deserialize;
use serde_json::Value;

use super::pods::prototype;
use super::{PodOrigin, Timer, World};

const TEMPLATE_HASH: &str = "pod-template-hash";
const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const DEFAULT_ROLLOUT: Count = Count::Percent(25);

type WorkloadId = (Kind, Key);

#[derive(Debug)]
struct Member {
    key: Key,
    outdated: bool,
    bound: bool,
}

#[derive(Debug)]
pub(super) struct Controller {
    workload: Workload,
    template: Arc<Value>,
    revision: u32,
    max_surge: Count,
    max_unavailable: Count,
    recreate: bool,
    pace: Option<Duration>,
    /// When the current run of paced creations began, and how many it has made.
    ramp: Option<(Time, u32)>,
    /// A Job's `activeDeadlineSeconds`.
    ends: Option<Time>,
    made: u64,
    members: BTreeMap<u64, Member>,
    /// In the order that they are given up: pods that wait before those that run, and then the newest.
    current: BTreeSet<(bool, Reverse<u64>)>,
    outdated: BTreeSet<(bool, Reverse<u64>)>,
    bound: u32,
}

impl Controller {
    fn enrol(&mut self, ordinal: u64, member: Member) {
        let set = if member.outdated { &mut self.outdated } else { &mut self.current };
        set.insert((member.bound, Reverse(ordinal)));
        self.bound += u32::from(member.bound);
        self.members.insert(ordinal, member);
    }

    fn withdraw(&mut self, ordinal: u64) -> Option<Member> {
        let member = self.members.remove(&ordinal)?;
        let set = if member.outdated { &mut self.outdated } else { &mut self.current };
        set.remove(&(member.bound, Reverse(ordinal)));
        self.bound -= u32::from(member.bound);
        Some(member)
    }

    /// What its pods name as their owner: a Deployment acts through one ReplicaSet for each revision.
    fn owner(&self) -> (Kind, Key) {
        let Workload { kind, key, .. } = &self.workload;
        match kind {
            Kind::Deployment => {
                (Kind::ReplicaSet, Key::new(key.namespace.clone(), format!("{}-r{}", key.name, self.revision)))
            }
            _ => (*kind, key.clone()),
        }
    }

    fn replicas(&self, now: Time) -> u32 {
        if self.ends.is_some_and(|ends| ends <= now) { 0 } else { self.workload.replicas }
    }

    /// During a rollout, how many pods there may be above the replicas.
    fn surge(&self) -> u32 {
        self.max_surge.of(self.workload.replicas)
    }

    /// During a rollout, how many ready pods there may be below the replicas.
    fn unavailable(&self) -> u32 {
        self.max_unavailable.rounded_down(self.workload.replicas).max(u32::from(self.surge() == 0))
    }

    fn next_to_delete(&self, now: Time) -> Option<&Key> {
        let replicas = self.replicas(now);
        let all_ready = self.bound as usize == self.members.len() && self.bound == replicas;
        let ordinal = if self.workload.kind == Kind::StatefulSet {
            let surplus = self.members.last_key_value().map(|(&last, _)| last).filter(|&last| last >= replicas.into());
            surplus.or(self
                .outdated
                .first()
                .filter(|&&(bound, _)| all_ready || !bound)
                .map(|&(_, Reverse(ordinal))| ordinal))?
        } else {
            let spare =
                |&&(bound, _): &&(bool, _)| !bound || self.recreate || self.bound + self.unavailable() > replicas;
            let surplus = self.current.first().filter(|_| self.current.len() > replicas as usize);
            self.outdated.first().filter(spare).or(surplus)?.1.0
        };
        Some(&self.members[&ordinal].key)
    }

    /// `from` skips the ordinals that are known to be taken.
    fn next_to_create(&self, now: Time, from: u64) -> Option<u64> {
        let replicas = self.replicas(now) as usize;
        if self.workload.kind != Kind::StatefulSet {
            let room = self.current.len() < replicas && self.members.len() < replicas + self.surge() as usize;
            return room.then_some(self.made);
        }
        let may_go_on =
            self.members.len() < replicas && (!self.workload.ordered || self.bound as usize == self.members.len());
        let first = if self.members.last_key_value().is_some_and(|(&last, _)| last + 1 == self.members.len() as u64) {
            self.members.len() as u64
        } else {
            from
        };
        (first..replicas as u64).take_while(|_| may_go_on).find(|ordinal| !self.members.contains_key(ordinal))
    }
}

impl World {
    pub(super) fn apply_workload(&mut self, mut workload: Workload, value: &Value, pace: Option<Duration>) {
        self.playback.overrule(&mut workload);
        let (id, spec) = ((workload.kind, workload.key.clone()), &value["spec"]);
        let rollout =
            |field: &str| Count::deserialize(&spec["strategy"]["rollingUpdate"][field]).unwrap_or(DEFAULT_ROLLOUT);
        let deadline = spec["activeDeadlineSeconds"].as_u64().filter(|_| id.0 == Kind::Job);
        let mut controller = Controller {
            template: Arc::new(spec["template"].clone()),
            revision: 1,
            max_surge: rollout("maxSurge"),
            max_unavailable: rollout("maxUnavailable"),
            recreate: spec["strategy"]["type"] == "Recreate",
            pace,
            ramp: None,
            ends: deadline.map(|seconds| self.now + Duration::from_secs(seconds)),
            made: 0,
            members: BTreeMap::new(),
            current: BTreeSet::new(),
            outdated: BTreeSet::new(),
            bound: 0,
            workload,
        };
        if let Some(old) = self.controllers.remove(&id) {
            let rolls = matches!(id.0, Kind::Deployment | Kind::StatefulSet) && old.template != controller.template;
            (controller.revision, controller.made) = (old.revision + u32::from(rolls), old.made);
            if old.owner() != controller.owner() {
                self.publish(&old, old.owner(), 0);
            }
            for (ordinal, member) in old.members {
                controller.enrol(ordinal, Member { outdated: member.outdated || rolls, ..member });
            }
        }
        self.timers.extend(controller.ends.map(|ends| (ends, Timer::Reconcile(id.0, id.1.clone()))));
        self.stale_controllers.insert(id.clone());
        self.budgets.revisit(&id);
        self.controllers.insert(id, controller);
    }

    pub(super) fn scale(&mut self, id: &WorkloadId, replicas: u32) {
        let Some(controller) = self.controllers.get_mut(id) else { return };
        controller.workload.replicas = replicas;
        self.stale_controllers.insert(id.clone());
        self.budgets.revisit(id);
    }

    /// Shows watchers the workload itself, or a ReplicaSet of it.
    fn publish(&mut self, controller: &Controller, (kind, key): WorkloadId, replicas: u32) {
        let own = &controller.workload;
        let is_current =
            |known: &Workload| (known.replicas, known.stuck, &known.template) == (replicas, own.stuck, &own.template);
        if !matches!(self.objects.get(&(kind, key.clone())), Some(Object::Workload(known)) if is_current(known)) {
            let managed = own.managed || kind != own.kind;
            self.store(Object::Workload(Box::new(Workload { kind, key, replicas, managed, ..own.clone() })));
        }
    }

    pub(super) fn delete_workload(&mut self, id: &WorkloadId) {
        let Some(mut controller) = self.controllers.remove(id) else { return };
        controller.members.values().for_each(|member| self.delete_pod(&member.key));
        while controller.revision > 0 {
            let (kind, key) = controller.owner();
            self.unstore(kind, key);
            controller.revision -= 1;
        }
    }

    pub(super) fn member_bound(&mut self, origin: &PodOrigin) {
        if let Some(controller) = self.controller_of(origin)
            && let Some(member) = controller.withdraw(origin.ordinal)
        {
            controller.enrol(origin.ordinal, Member { bound: true, ..member });
            let waits_for_it = controller.workload.ordered || !controller.outdated.is_empty();
            self.stale_controllers.extend(origin.workload.clone().filter(|_| waits_for_it));
        }
    }

    /// A StatefulSet needs the pod's name back, so it alone waits until the pod is gone.
    pub(super) fn member_terminating(&mut self, pod: &Key, origin: &PodOrigin) {
        if !matches!(origin.workload, Some((Kind::StatefulSet, _))) {
            self.member_deleted(pod, origin);
        } else if let Some(controller) = self.controller_of(origin)
            && let Some(member) = controller.withdraw(origin.ordinal)
        {
            controller.enrol(origin.ordinal, Member { bound: false, ..member });
        }
    }

    pub(super) fn member_deleted(&mut self, pod: &Key, origin: &PodOrigin) {
        if let Some(controller) = self.controller_of(origin)
            && controller.members.get(&origin.ordinal).is_some_and(|member| member.key == *pod)
        {
            controller.withdraw(origin.ordinal);
            self.stale_controllers.extend(origin.workload.clone());
        }
    }

    pub(super) fn desired_replicas(&self, id: &WorkloadId) -> u32 {
        self.controllers.get(id).map_or(0, |controller| controller.replicas(self.now))
    }

    fn controller_of(&mut self, origin: &PodOrigin) -> Option<&mut Controller> {
        self.controllers.get_mut(origin.workload.as_ref()?)
    }

    pub(super) fn reconcile(&mut self, id: &WorkloadId) {
        while let Some(key) =
            self.controllers.get(id).and_then(|controller| controller.next_to_delete(self.now)).cloned()
        {
            self.delete_pod(&key);
        }
        let Some(mut controller) = self.controllers.remove(id) else { return };
        let (replicas, old) = (controller.replicas(self.now), controller.outdated.len() as u32);
        // During a rollout, the new ReplicaSet only asks for what the surge allows.
        let asked = if id.0 == Kind::Deployment {
            replicas.min((replicas + controller.surge()).saturating_sub(old))
        } else {
            replicas
        };
        let pods = self.new_pods(id, &mut controller);
        self.publish(&controller, controller.owner(), asked);
        if id.0 == Kind::Deployment {
            self.publish(&controller, id.clone(), replicas);
        }
        self.controllers.insert(id.clone(), controller);
        pods.into_iter().for_each(|(pod, origin)| self.create_pod(pod, origin));
    }

    fn new_pods(&mut self, id: &WorkloadId, controller: &mut Controller) -> Vec<(Pod, PodOrigin)> {
        let (mut pods, mut admitted, mut from) = (Vec::new(), None, 0);
        controller.workload.stuck = false;
        while let Some(ordinal) = controller.next_to_create(self.now, from) {
            if !self.quotas_admit(&id.1.namespace, &controller.template, Some(id)) {
                (controller.workload.stuck, controller.ramp) = (true, None);
                break;
            }
            if let Some(pace) = controller.pace {
                let (began, made) = controller.ramp.get_or_insert((self.now, 0));
                let due = *began + pace.saturating_mul(*made);
                if due > self.now {
                    self.timers.insert((due, Timer::Reconcile(id.0, id.1.clone())));
                    return pods;
                }
                *made += 1;
            }
            // Admission may refuse a template that it once took, after a LimitRange has changed.
            let Some((spec, prototype)) = admitted.get_or_insert_with(|| self.admit(controller)) else { break };
            let pod = self.stamp(controller, spec, prototype, ordinal);
            self.charge_quotas(&pod.key, &controller.template);
            controller.enrol(ordinal, Member { key: pod.key.clone(), outdated: false, bound: false });
            (controller.made, from) = (controller.made + 1, ordinal + 1);
            pods.push((pod, PodOrigin { template: controller.template.clone(), workload: Some(id.clone()), ordinal }));
        }
        if controller.members.len() >= controller.replicas(self.now) as usize {
            controller.ramp = None;
        }
        pods
    }

    fn admit(&self, controller: &Controller) -> Option<(PodSpec, Pod)> {
        let (mut template, (kind, owner)) = (controller.workload.template.clone(), controller.owner());
        if controller.workload.kind == Kind::Deployment {
            template.metadata.labels =
                template.metadata.labels.with(TEMPLATE_HASH, &format!("r{}", controller.revision));
        }
        let spec = self.admission.admit(&owner.namespace, &template).ok()?;
        let pod = prototype(&template.metadata, &spec, &owner.namespace, Owner { kind: Some(kind), name: owner.name });
        Some((spec, pod))
    }

    fn stamp(&mut self, controller: &Controller, spec: &PodSpec, prototype: &Pod, ordinal: u64) -> Pod {
        let mut pod = prototype.clone();
        let Workload { kind, key, claim_templates, .. } = &controller.workload;
        pod.key.name = match kind {
            Kind::StatefulSet => self.unused_name(&key.namespace, format!("{}-{ordinal}", key.name)),
            _ => self.generated_name(&controller.owner().1),
        };
        pod.claims = spec.claims(&pod.key.name);
        self.create_ephemeral_claims(&pod.key, spec);
        if *kind == Kind::StatefulSet {
            pod.labels = pod.labels.with(POD_NAME, &pod.key.name).with(POD_INDEX, &ordinal.to_string());
            let own = claim_templates.iter().map(|template| self.ensure_claim(&pod.key, template));
            pod.claims = pod.claims.iter().cloned().chain(own).collect();
        }
        pod
    }

    pub(super) fn generated_name(&mut self, owner: &Key) -> Name {
        let serial = self.next_serial();
        self.unused_name(&owner.namespace, format!("{}-p{serial}", owner.name))
    }

    fn unused_name(&self, namespace: &Name, mut name: String) -> Name {
        while self.origins.contains_key(&Key::new(namespace.clone(), name.as_str())) {
            name.push('x');
        }
        name.into()
    }
}
