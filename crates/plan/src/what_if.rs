//! Changes a survey as `kubectl apply` and the controllers would change the cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::manifest::{InputError, Manifest, Manifests};
use plimsoll_model::{
    Admission, Catalog, Count, DisruptionBudget, Key, Kind, NodeGroup, Object, Owner, Pod, PodState, PodTemplate,
    Problem, Workload,
};
use serde::Deserialize;

use crate::Survey;
use crate::survey::{TEMPLATE_HASH, controller_of, workload_of};

/// Several times the largest cluster that Kubernetes supports.
const MAX_REPLICAS: u32 = 1_000_000;
/// In the names of what is only supposed.
const SUPPOSED: &str = "what-if";

/// The pods that each supposed workload has or has had.
struct Rosters(BTreeMap<(Kind, Key), BTreeSet<Key>>);

impl Rosters {
    fn enrol(&mut self, pod: &Pod) {
        if let Some(roster) = self.0.get_mut(&workload_of(pod)) {
            roster.insert(pod.key.clone());
        }
    }
}

impl Survey {
    /// Call it once the groups are known.
    pub fn suppose(&mut self, manifests: Manifests, catalog: &Catalog) -> Result<(), InputError> {
        let mut items = manifests.items;
        // Admission comes before pods, and pods before the budgets that count them.
        items.sort_by_key(|item| match item.object {
            Object::Pod(_) | Object::Workload(_) => 1,
            Object::DisruptionBudget(_) => 2,
            _ => 0,
        });
        let workloads = items.iter().map(|item| item.object.identity()).filter(|(kind, _)| kind.is_workload());
        let mut rosters = Rosters(workloads.map(|id| (id, BTreeSet::new())).collect());
        self.pods().for_each(|pod| rosters.enrol(pod));
        for Manifest { object, value, origin } in items {
            let outcome = match object {
                Object::Workload(workload) => self.suppose_workload(*workload, &mut rosters),
                Object::NodeGroup(group) => self.suppose_group(&group, catalog),
                Object::CloudQuota(_) => Err(Problem::new(&["kind"], "only a simulation takes a CloudQuota")),
                Object::Pod(pod) => {
                    let template = PodTemplate::deserialize(&value).expect("it has been read as a Pod");
                    self.admit(&pod.key, &template).map(|pod| self.create(pod, &mut rosters))
                }
                other => {
                    self.suppose_object(other);
                    Ok(())
                }
            };
            outcome.map_err(|problem| origin.error(&problem))?;
        }
        Ok(())
    }

    fn suppose_object(&mut self, mut object: Object) {
        if let Object::DisruptionBudget(budget) = &mut object {
            budget.allowed = self.allowed_by(budget);
        }
        if let Object::ResourceQuota(quota) = &mut object {
            match self.objects.get(&(Kind::ResourceQuota, quota.key.clone())) {
                Some(Object::ResourceQuota(stored)) => quota.used.clone_from(&stored.used),
                _ => self.assume("A new what-if ResourceQuota is taken to have none of its room used by pods."),
            }
        }
        // The older buffers are served first.
        if let Object::CapacityBuffer(buffer) = &mut object {
            buffer.created = match self.objects.get(&(Kind::CapacityBuffer, buffer.key.clone())) {
                Some(Object::CapacityBuffer(stored)) => stored.created,
                _ => self.now,
            };
        }
        self.insert(object);
    }

    fn allowed_by(&self, budget: &DisruptionBudget) -> u32 {
        let covered = self.pods().filter(|pod| is_active(pod) && budget.covers(pod));
        let (all, ready) = covered.fold((0, 0), |(all, ready), pod| (all + 1, ready + u32::from(pod.ready)));
        let by_most = |most: Count| all - most.of(all).min(all);
        let needed = budget.max_unavailable.map(by_most).or(budget.min_available.map(|least| least.of(all)));
        needed.map_or(0, |needed| ready.saturating_sub(needed))
    }

    /// A group of the same name keeps its machines.
    fn suppose_group(&mut self, described: &NodeGroup, catalog: &Catalog) -> Result<(), Problem> {
        let group = described.resolve(catalog)?;
        self.cloud.groups.retain(|known| known.name != group.name);
        self.cloud.groups.push(group);
        Ok(())
    }

    fn admit(&self, key: &Key, template: &PodTemplate) -> Result<Pod, Problem> {
        let mut admission = Admission::default();
        Admission::KINDS.into_iter().flat_map(|kind| self.all(kind)).for_each(|rule| admission.insert(rule.clone()));
        let mut metadata = template.metadata.clone();
        (metadata.namespace, metadata.name) = (key.namespace.clone(), key.name.clone());
        Ok(Pod::new(&metadata, &admission.admit(&key.namespace, template)?))
    }

    fn create(&mut self, mut pod: Pod, rosters: &mut Rosters) {
        if pod.claims.iter().any(|claim| claim.ephemeral) {
            self.assume_new_volumes();
            pod.claims = pod.claims.into_iter().filter(|claim| !claim.ephemeral).collect();
        }
        (pod.uid, pod.created) = (SUPPOSED.into(), self.now);
        rosters.enrol(&pod);
        self.insert(Object::Pod(Box::new(pod)));
    }

    fn assume_new_volumes(&mut self) {
        self.assume("The volumes that what-if pods would create are taken to be available on any node.");
    }

    /// A change to how its pods are scheduled replaces them all. Otherwise only the difference in replicas counts.
    fn suppose_workload(&mut self, mut workload: Workload, rosters: &mut Rosters) -> Result<(), Problem> {
        let id = (workload.kind, workload.key.clone());
        if workload.replicas > MAX_REPLICAS {
            return Err(Problem::new(&["spec", "replicas"], format!("above the limit of {MAX_REPLICAS}")));
        }
        let enrolled = rosters.0.get(&id).into_iter().flatten().filter_map(|key| self.pod(key));
        let mut members: Vec<_> = enrolled.filter(|pod| is_active(pod) && workload_of(pod) == id).cloned().collect();
        // The last to be given up come first: those that run, and then the oldest.
        members.sort_by_key(|pod| (Reverse(pod.state.node().is_some()), pod.created));
        if workload.kind == Kind::Deployment {
            self.insert(Object::Workload(Box::new(workload.clone())));
            let labels = &mut workload.template.metadata.labels;
            let known = members.iter().max_by_key(|pod| pod.created).and_then(|pod| pod.labels.get(TEMPLATE_HASH));
            let hash = known.map_or(SUPPOSED, |hash| hash.as_str());
            *labels = labels.with(TEMPLATE_HASH, hash);
            (workload.kind, workload.key.name) = (Kind::ReplicaSet, format!("{}-{hash}", id.1.name).into());
        }
        workload
            .template
            .metadata
            .set_controller(&Owner { kind: Some(workload.kind), name: workload.key.name.clone() });
        let mut model = self.admit(&workload.key, &workload.template).map_err(|mut problem| {
            problem.path.splice(..0, ["spec".to_owned(), "template".to_owned()]);
            problem
        })?;
        if workload.kind == Kind::DaemonSet {
            self.assume("A what-if DaemonSet takes room on new nodes only.");
        } else {
            let twin = members.iter().find(|pod| self.is_made_from(pod, &model));
            let kept = if twin.is_some() { members.len().min(workload.replicas as usize) } else { 0 };
            if let Some(twin) = twin.filter(|twin| twin.claims == model.claims) {
                // It shows what webhooks add, such as a sidecar.
                model.shape = twin.shape.clone();
            }
            members[kept..].iter().for_each(|pod| drop(self.objects.remove(&(Kind::Pod, pod.key.clone()))));
            for index in kept..workload.replicas as usize {
                let key = Key::new(id.1.namespace.clone(), format!("{}-{SUPPOSED}-{index}", id.1.name));
                self.create(Pod { key, ..model.clone() }, rosters);
            }
            if !workload.claim_templates.is_empty() && kept < workload.replicas as usize {
                self.assume_new_volumes();
            }
        }
        self.insert(Object::Workload(Box::new(workload)));
        Ok(())
    }

    /// By its controller's template if that is known, since the pod itself may have been through webhooks.
    fn is_made_from(&self, pod: &Pod, model: &Pod) -> bool {
        match controller_of(pod).and_then(|controller| self.objects.get(&controller)) {
            Some(Object::Workload(stored)) if stored.template != PodTemplate::default() => {
                let mut template = stored.template.clone();
                model.owner.iter().for_each(|owner| template.metadata.set_controller(owner));
                self.admit(&pod.key, &template).is_ok_and(|old| old.shape == model.shape)
            }
            _ => pod.shape.requests == model.shape.requests,
        }
    }
}

fn is_active(pod: &Pod) -> bool {
    pod.state != PodState::Finished && pod.deleted.is_none()
}
