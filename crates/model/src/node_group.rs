use serde::Deserialize;

use crate::catalog::{BOOT_DISK, DEFAULT_MAX_PODS, GIB, Gpu, Price};
use crate::labels::label_flaw;
use crate::meta::nullable;
use crate::well_known::{ACCELERATOR, ARCH, AUTO_CREATED, NODE_GROUP, NVIDIA_GPU, OS, PODS, SPOT, ZONE};
use crate::{
    Catalog, Draw, Group, Labels, Meta, Name, NodeTemplate, Problem, Quantity, ResourceList, Resources, SuspendBar,
    Taint,
};

/// Twenty times the largest cluster that Kubernetes supports.
pub(crate) const MAX_SIZE: u32 = 100_000;
/// Leaves room for a suffix within the 63 characters of a hostname label.
const MAX_NAME: usize = 56;
/// Compute Engine's, in US dollars for one GiB or one address and one hour.
const DISK_PRICE: f64 = 0.04 / 730.0;
const SAVED_MEMORY_PRICE: f64 = 0.17 / 730.0;
const ADDRESS_PRICE: f64 = 0.005;

/// A group of the simulated cloud, or of the fake provider.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct NodeGroup {
    pub metadata: Meta,
    pub spec: NodeGroupSpec,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeGroupSpec {
    pub machine_type: Option<Name>,
    /// Attached to the machine type, as the catalog allows.
    pub gpu: Option<Gpu>,
    #[serde(deserialize_with = "nullable")]
    pub capacity: ResourceList,
    #[serde(deserialize_with = "nullable")]
    pub allocatable: ResourceList,
    pub price: Option<Price>,
    pub spot: bool,
    pub zone: Option<Name>,
    pub labels: Labels,
    #[serde(deserialize_with = "nullable")]
    pub taints: Vec<Taint>,
    pub min_size: u32,
    pub max_size: u32,
    /// The ready nodes at the start.
    pub size: u32,
    /// The cloud has only so many such machines at a time.
    pub stock: Option<u32>,
    /// When false, machines start and never register.
    pub joins: bool,
    /// The boot disk, which is a standard one.
    pub disk: Quantity,
    pub suspended_price: Option<Price>,
    /// What its nodes do not show by themselves.
    pub cannot_suspend: Option<SuspendBar>,
    /// When false, a resume is accepted and never ends.
    pub resumes: bool,
}

impl Default for NodeGroupSpec {
    fn default() -> Self {
        Self {
            machine_type: None,
            gpu: None,
            capacity: ResourceList::new(),
            allocatable: ResourceList::new(),
            price: None,
            spot: false,
            zone: None,
            labels: Labels::default(),
            taints: Vec::new(),
            min_size: 0,
            max_size: 1000,
            size: 0,
            stock: None,
            joins: true,
            disk: Quantity::from_units(BOOT_DISK),
            suspended_price: None,
            cannot_suspend: None,
            resumes: true,
        }
    }
}

impl NodeGroup {
    /// The group as its provider reports it. It always has a template.
    pub fn resolve(&self, catalog: &Catalog) -> Result<Group, Problem> {
        let (name, spec) = (&self.metadata.name, &self.spec);
        if name.len() > MAX_NAME {
            return Err(Problem::new(&["metadata", "name"], format!("at most {MAX_NAME} characters")));
        }
        spec.check()?;
        let (mut template, mut listed_price) = match &spec.machine_type {
            None => (NodeTemplate::default(), None),
            Some(machine_type) => {
                let machine = catalog.machine_types.get(machine_type).ok_or_else(|| {
                    let cause = format!("{machine_type:?} is not in the machine catalog; `plimsoll catalog` lists it");
                    Problem::new(&["spec", "machineType"], cause)
                })?;
                (machine.template(machine_type), if spec.spot { machine.spot_price } else { machine.price })
            }
        };
        if let Some(gpu) = &spec.gpu {
            let machine = spec.machine_type.as_ref().and_then(|name| catalog.machine_types.get_key_value(name));
            if !machine.is_some_and(|(name, machine)| catalog.attachable(name, machine).any(|option| option == *gpu)) {
                let cause = "the catalog's gpuTypes do not allow that many of that type on this machineType";
                return Err(Problem::new(&["spec", "gpu"], cause));
            }
            let listed = &catalog.gpu_types[&gpu.kind];
            let each = if spec.spot { listed.spot_price } else { listed.price };
            listed_price =
                listed_price.zip(each).map(|(machine, each)| Price(machine.0 + each.0 * f64::from(gpu.count)));
            template.labels = template.labels.with(ACCELERATOR, &gpu.kind);
            template.capacity.set(NVIDIA_GPU, gpu.count.into());
            template.allocatable.set(NVIDIA_GPU, gpu.count.into());
        }
        spec.apply_sizes(&mut template)?;
        let own =
            [(NODE_GROUP, Some(name.as_str())), (ZONE, spec.zone.as_deref()), (SPOT, spec.spot.then_some("true"))];
        let own: Labels = own.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        template.labels = Labels::from_iter([(OS, "linux"), (ARCH, "amd64")])
            .merged(&template.labels)
            .merged(&spec.labels)
            .merged(&own);
        template.taints.clone_from(&spec.taints);
        let machine = spec.machine_type.as_ref().and_then(|name| catalog.machine_types.get(name));
        let local_ssd = machine.and_then(|machine| machine.local_ssd).map(|_| SuspendBar::LocalSsd);
        let memory = machine.map_or(template.capacity.memory, |machine| machine.memory.units());
        Ok(Group {
            draw: Draw { cpu: template.capacity.cpu, memory, disk: spec.disk.units(), ssd: 0, addresses: 1 },
            suspend_bar: spec.cannot_suspend.or(local_ssd),
            name: name.clone(),
            min_size: spec.min_size,
            max_size: spec.max_size,
            template: Some(template),
            price: spec.price.or(listed_price).map(|price| price.0),
            gpu_label: Some(ACCELERATOR.into()),
            auto_created: self.metadata.labels.get(AUTO_CREATED).is_some_and(|value| value == "true"),
            ..Group::default()
        })
    }
}

impl NodeGroupSpec {
    /// For one hour. A group with no price costs nothing, suspended or not.
    pub fn price_while_suspended(&self, group: &Group) -> f64 {
        let Draw { disk, memory, addresses, .. } = group.draw;
        let storage = (disk as f64 * DISK_PRICE + memory as f64 * SAVED_MEMORY_PRICE) / GIB as f64;
        let listed = (storage + addresses as f64 * ADDRESS_PRICE).min(group.price.unwrap_or(0.0));
        self.suspended_price.map_or(listed, |price| price.0)
    }

    fn check(&self) -> Result<(), Problem> {
        let refuse = |field, cause: String| Err(Problem::new(&["spec", field], cause));
        for (field, size) in [("maxSize", self.max_size), ("size", self.size)] {
            if size > MAX_SIZE {
                return refuse(field, format!("{size} is above the limit of {MAX_SIZE}"));
            }
        }
        if self.disk < Quantity::default() {
            return refuse("disk", "cannot be negative".to_owned());
        }
        if self.min_size > self.max_size {
            return refuse("minSize", format!("{} is above the maxSize of {}", self.min_size, self.max_size));
        }
        let labels = self.labels.iter().map(|(key, value)| ("labels", label_flaw(key, [value])));
        let taints = self.taints.iter().map(|taint| ("taints", label_flaw(&taint.key, [&taint.value])));
        let mut flaws = labels.chain(taints).chain([("zone", label_flaw(ZONE, &self.zone))]);
        flaws.find_map(|(field, flaw)| Some(refuse(field, flaw?))).unwrap_or(Ok(()))
    }

    /// What is given by hand replaces the catalog's figure for that resource.
    fn apply_sizes(&self, template: &mut NodeTemplate) -> Result<(), Problem> {
        if self.machine_type.is_none() {
            template.capacity.pods = DEFAULT_MAX_PODS;
            template.allocatable.pods = DEFAULT_MAX_PODS;
        }
        let (capacity, allocatable) =
            (Resources::from(self.capacity.clone()), Resources::from(self.allocatable.clone()));
        for name in self.capacity.keys() {
            template.capacity.set(name, capacity.get(name));
            template.allocatable.set(name, capacity.get(name));
        }
        for name in self.allocatable.keys() {
            if name == PODS && !self.capacity.contains_key(name) {
                template.capacity.pods = allocatable.pods;
            }
            template.allocatable.set(name, allocatable.get(name));
        }
        template.capacity.fill_from(&allocatable);
        if let Some((name, _)) = template.allocatable.iter().find(|&(name, has)| has > template.capacity.get(name)) {
            return Err(Problem::new(&["spec", "allocatable", name], "is above the capacity"));
        }
        if template.capacity.cpu == 0 || template.capacity.memory == 0 {
            return Err(Problem::new(&["spec"], "needs a machineType, or a capacity with cpu and memory"));
        }
        Ok(())
    }
}
