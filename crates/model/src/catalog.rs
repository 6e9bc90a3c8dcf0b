//! Machine types with their prices, and what GKE leaves of them for pods.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::labels::label_flaw;
use crate::manifest::{self, InputError, Source};
use crate::well_known::{ACCELERATOR, ARCH, EPHEMERAL_STORAGE, INSTANCE_TYPE, MACHINE_FAMILY, NVIDIA_GPU};
use crate::{Name, NodeTemplate, Problem, Quantity, Resources};

const MIB: i64 = 1 << 20;
pub(crate) const GIB: i64 = 1 << 30;
pub(crate) const DEFAULT_MAX_PODS: i64 = 110;
pub(crate) const BOOT_DISK: i64 = 100 * GIB;
const SHARED_CORE_RESERVED_MILLIS: i64 = 1060;
const EVICTION_MEMORY: i64 = 100 * MIB;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Catalog {
    pub machine_types: BTreeMap<Name, MachineType>,
    /// Those that can be attached to a machine that has none.
    #[serde(default)]
    pub gpu_types: BTreeMap<Name, GpuType>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GpuType {
    /// For one GPU.
    pub price: Option<Price>,
    pub spot_price: Option<Price>,
    pub families: Vec<Name>,
    pub counts: Vec<GpuCount>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GpuCount {
    pub count: u16,
    /// Of the largest machine that takes that many.
    pub max_cores: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MachineType {
    pub cpu: Quantity,
    pub memory: Quantity,
    pub price: Option<Price>,
    pub spot_price: Option<Price>,
    /// By default, the name up to its first hyphen.
    pub family: Option<Name>,
    pub arch: Option<Name>,
    pub gpu: Option<Gpu>,
    pub local_ssd: Option<Quantity>,
    #[serde(default)]
    pub shared_core: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    #[serde(rename = "type")]
    pub kind: Name,
    pub count: u16,
}

/// For one node and one hour.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = String;

    fn try_from(price: f64) -> Result<Self, String> {
        if (0.0..1e12).contains(&price) { Ok(Self(price)) } else { Err(format!("{price} is not a price")) }
    }
}

impl Catalog {
    /// The built-in catalog, in the format that [`Self::read`] takes.
    pub const BUILT_IN: &str = include_str!("../data/machine-catalog.yaml");

    pub fn built_in() -> Self {
        serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/machine-catalog.json")))
            .expect("a test reads the built-in catalog")
    }

    pub fn read(source: Source) -> Result<Self, InputError> {
        manifest::read_checked_settings(source, Self::check)
    }

    /// Each way that GPUs can be attached to the machine type.
    pub fn attachable<'a>(&'a self, name: &'a Name, machine: &'a MachineType) -> impl Iterator<Item = Gpu> {
        let takes = |gpu: &GpuType| gpu.families.iter().any(|family| family == machine.family(name));
        let types =
            self.gpu_types.iter().filter(move |(_, gpu)| machine.gpu.is_none() && !machine.shared_core && takes(gpu));
        types.flat_map(|(kind, gpu)| {
            let fits = |option: &&GpuCount| option.max_cores.is_none_or(|most| machine.cpu.units() <= most.into());
            gpu.counts.iter().filter(fits).map(|option| Gpu { kind: kind.clone(), count: option.count })
        })
    }

    fn check(&self) -> Result<(), Problem> {
        if self.machine_types.is_empty() {
            return Err(Problem::new(&["machineTypes"], "lists no machine type"));
        }
        self.machine_types.iter().try_for_each(|(name, machine)| machine.check(name))
    }
}

/// Each bracket is an upper bound and the share, in ten-thousandths, reserved from the part below it.
fn marginal(amount: i64, brackets: &[(i64, i64)]) -> i64 {
    let mut floor = 0;
    let shares = brackets.iter().map(|&(ceiling, share)| {
        let part = (amount.min(ceiling) - floor).max(0);
        floor = ceiling;
        part * share
    });
    shares.sum::<i64>() / 10_000
}

impl MachineType {
    pub fn family<'a>(&'a self, name: &'a str) -> &'a str {
        self.family.as_deref().or(name.split('-').next()).unwrap_or(name)
    }

    pub fn template(&self, name: &Name) -> NodeTemplate {
        let list = [("cpu".into(), self.cpu), ("memory".into(), self.memory)];
        let mut capacity = Resources::from(crate::ResourceList::from(list));
        let physical = capacity.memory;
        capacity.memory = (physical - kernel_memory(physical)).max(0) / 1024 * 1024;
        capacity.pods = DEFAULT_MAX_PODS;
        capacity.set(EPHEMERAL_STORAGE, BOOT_DISK);
        capacity.set(NVIDIA_GPU, self.gpu.as_ref().map_or(0, |gpu| gpu.count.into()));

        let mut allocatable = capacity.clone();
        allocatable.cpu = (capacity.cpu - self.reserved_cpu(capacity.cpu)).max(0);
        allocatable.memory = (capacity.memory - reserved_memory(physical) - EVICTION_MEMORY).max(0);
        let reserved_disk = (BOOT_DISK / 2).min(6 * GIB + BOOT_DISK * 35 / 100) + BOOT_DISK / 10;
        allocatable.set(EPHEMERAL_STORAGE, BOOT_DISK - reserved_disk);

        let labels = [
            (INSTANCE_TYPE, Some(name.as_str())),
            (MACHINE_FAMILY, Some(self.family(name))),
            (ARCH, self.arch.as_deref()),
            (ACCELERATOR, self.gpu.as_ref().map(|gpu| gpu.kind.as_str())),
        ];
        let labels = labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        NodeTemplate { labels, taints: Vec::new(), capacity, allocatable }
    }

    fn check(&self, name: &Name) -> Result<(), Problem> {
        let NodeTemplate { labels, allocatable, .. } = self.template(name);
        if let Some(cause) = labels.iter().find_map(|(key, value)| label_flaw(key, [value])) {
            return Err(Problem::new(&["machineTypes", name], cause));
        }
        if allocatable.cpu == 0 {
            return Err(Problem::new(&["machineTypes", name, "cpu"], format!("{} leaves nothing for pods", self.cpu)));
        }
        if allocatable.memory == 0 {
            let cause = format!("{} bytes leave nothing for pods; write a size such as 16Gi", self.memory.units());
            return Err(Problem::new(&["machineTypes", name, "memory"], cause));
        }
        Ok(())
    }

    fn reserved_cpu(&self, millis: i64) -> i64 {
        if self.shared_core {
            return SHARED_CORE_RESERVED_MILLIS;
        }
        marginal(millis, &[(1000, 600), (2000, 100), (4000, 50), (i64::MAX, 25)])
    }
}

fn reserved_memory(physical: i64) -> i64 {
    let brackets = [(4000, 2500), (8000, 2000), (16_000, 1000), (128_000, 600), (i64::MAX, 200)];
    MIB * if physical <= 1000 * MIB { 255 } else { marginal(physical / MIB, &brackets) }
}

/// What the kernel keeps, so that a node's capacity is below the machine's nominal size.
fn kernel_memory(physical: i64) -> i64 {
    let bounce_buffer = if physical > 3 * GIB { 64 * MIB } else { 0 };
    let small_machine = if physical <= 8 * GIB { 8 * MIB } else { 0 };
    physical / 64 + 16 * MIB + bounce_buffer + small_machine + (physical / 100_000 * 175).min(248 * MIB)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_catalog_is_the_one_that_is_printed() {
        let printed = Catalog::read(Source::new("catalog", Catalog::BUILT_IN)).unwrap();
        assert_eq!(format!("{:?}", Catalog::built_in()), format!("{printed:?}"));
    }

    #[test]
    fn reservations_match_gke() {
        let catalog = Catalog::built_in();
        for (cores, cpu, memory) in [(2, 70, 1819), (4, 80, 2623), (8, 90, 3606), (16, 110, 5572), (32, 150, 9381)] {
            let name = Name::from(format!("n2-standard-{cores}"));
            let NodeTemplate { capacity, allocatable, .. } = catalog.machine_types[&name].template(&name);
            assert_eq!(capacity.cpu - allocatable.cpu, cpu);
            assert_eq!((capacity.memory - allocatable.memory) / MIB, memory + 100);
            assert!((0.96..0.99).contains(&(capacity.memory as f64 / (cores * 4 * GIB) as f64)));
        }
        let name = Name::from("e2-medium");
        assert_eq!(catalog.machine_types[&name].template(&name).allocatable.cpu, 940);
    }
}
