//! The groups that could be created for a kind of pod.

use plimsoll_model::well_known::{ARCH, COMPUTE_CLASS, INSTANCE_TYPE, MACHINE_FAMILY, NVIDIA_GPU, SPOT};
use plimsoll_model::{
    ClassSpec, ComputeClass, Effect, Gpu, Labels, MachineType, Menu, Name, Priority, Recipe, Shape, Taint,
};

use super::{Access, Classes, matching};
use crate::CreationSettings;

/// A node has a label in one of these domains by its nature, or not at all.
const SYSTEM_DOMAINS: [&str; 4] = ["kubernetes.io", "k8s.io", "cloud.google.com", "plimsoll.dev"];

/// All that a pod has to say about the groups that are created for it. Many classes of pods share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Niche {
    pub class: Option<Name>,
    /// Each is a label too.
    separations: Vec<Taint>,
    /// Without a class, spot machines are only for pods that select or tolerate them.
    spot: bool,
    gpu: bool,
    tolerates_gpu_taint: bool,
    /// It chooses its own machines, so Arm and shared-core ones are no surprise to it.
    particular: bool,
}

fn is_system(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    SYSTEM_DOMAINS
        .iter()
        .any(|system| domain.strip_suffix(system).is_some_and(|sub| sub.is_empty() || sub.ends_with('.')))
}

fn gpu_taint() -> Taint {
    Taint::new(NVIDIA_GPU, "present", Effect::NoSchedule)
}

impl Niche {
    pub fn of_class(class: &Name) -> Self {
        Self { class: Some(class.clone()), ..Self::default() }
    }

    /// `None` if no group may be created for the pod.
    pub fn of_pod(shape: &Shape, access: &Access, classes: &Classes, settings: CreationSettings) -> Option<Self> {
        let class = match &access.class {
            Some(class) => Some(classes.get(class)?),
            None if access.asks_for_class => return None,
            None => classes.get(ComputeClass::DEFAULT),
        };
        let creates = |class: &ComputeClass| class.spec.as_ref().is_ok_and(|spec| spec.auto_creation);
        class.map_or(settings.for_classless_pods, creates).then_some(())?;
        let (placement, gpu) = (&shape.placement, shape.requests.gpus() > 0);
        let mut separations: Vec<_> = placement.separations().filter(|taint| taint.key != COMPUTE_CLASS).collect();
        separations.sort();
        separations.dedup();
        let is_named =
            |taint: &Taint| placement.tolerates(taint) && !placement.tolerates(&Taint::new("any", "", taint.effect));
        Some(Self {
            class: class.map(|class| class.name.clone()),
            separations,
            spot: class.is_none()
                && (placement.asks_for(SPOT) || is_named(&Taint::new(SPOT, "true", Effect::NoSchedule))),
            gpu,
            tolerates_gpu_taint: gpu && placement.tolerates(&gpu_taint()),
            particular: placement.only_value(ARCH).is_some_and(|arch| arch != "amd64")
                || placement.asks_for(MACHINE_FAMILY)
                || placement.asks_for(INSTANCE_TYPE),
        })
    }

    pub fn recipes(&self, menu: &Menu, classes: &Classes, settings: CreationSettings) -> Vec<Recipe> {
        let anything = Priority::default();
        let Some(class) = &self.class else {
            let spot = self.spot.then_some(Priority { spot: Some(true), ..Priority::default() });
            let (rules, base) = (spot.iter().chain([&anything]), Recipe::default());
            return rules.flat_map(|rule| self.recipes_for(rule, menu, &base)).collect();
        };
        let Some(spec) = classes.spec(class).filter(|spec| spec.auto_creation && spec.creation_barred_by.is_none())
        else {
            return Vec::new();
        };
        let (base, last_resort) = (base(class, spec, settings), spec.scale_up_anyway.then_some(&anything));
        spec.priorities.iter().chain(last_resort).flat_map(|rule| self.recipes_for(rule, menu, &base)).collect()
    }

    /// Whether the priority could lead to a group, for some pod.
    pub fn can_create(rule: &Priority, menu: &Menu) -> bool {
        Self::default().recipes_for(rule, menu, &Recipe::default()).next().is_some()
    }

    fn recipes_for(&self, rule: &Priority, menu: &Menu, base: &Recipe) -> impl Iterator<Item = Recipe> {
        let own = self.separations.iter().filter(|taint| !is_system(&taint.key));
        let labels: Labels = own.map(|taint| (taint.key.clone(), taint.value.clone())).collect();
        let base = Recipe {
            spot: rule.spot == Some(true),
            max_pods: rule.max_pods,
            labels: labels.merged(&rule.labels).merged(&base.labels),
            taints: [&base.taints[..], &rule.taints].concat(),
            ..Recipe::default()
        };
        let creates = rule.nodepools.is_empty() && rule.creation_barred_by.is_none();
        menu.catalog.machine_types.iter().filter(move |_| creates).flat_map(move |(name, machine)| {
            let with = |gpu| Recipe { machine_type: name.clone(), gpu, ..base.clone() };
            let options = self.gpu_options(rule, menu, name, machine).into_iter();
            options.filter_map(|gpu| self.in_each_zone(rule, menu, with(gpu))).flatten().collect::<Vec<_>>()
        })
    }

    /// `None` if such a machine does not meet the priority.
    fn in_each_zone(&self, rule: &Priority, menu: &Menu, mut recipe: Recipe) -> Option<Vec<Recipe>> {
        let zones = || menu.zones.iter().filter(|zone| rule.zones.is_empty() || rule.zones.contains(zone));
        recipe.zone = zones().next()?.clone();
        let sample = recipe.node_group().resolve(&menu.catalog).ok()?;
        let node = sample.template.filter(|node| matching::matches(rule, &sample.name, node))?;
        let fitting = self.separations.iter().filter(|taint| node.labels.get(&taint.key) == Some(&taint.value));
        recipe.taints.extend(fitting.cloned());
        recipe.taints.extend((self.tolerates_gpu_taint && node.capacity.gpus() > 0).then(gpu_taint));
        recipe.taints.sort();
        recipe.taints.dedup();
        Some(zones().map(|zone| Recipe { zone: zone.clone(), ..recipe.clone() }).collect())
    }

    /// What to attach to the machine type, for each way that it is of use.
    fn gpu_options(&self, rule: &Priority, menu: &Menu, name: &Name, machine: &MachineType) -> Vec<Option<Gpu>> {
        let other = |wanted: &Option<Name>, own: &str| wanted.as_ref().is_some_and(|wanted| wanted != own);
        let (by_type, by_family) = (rule.machine_type.is_some(), rule.machine_family.is_some());
        let is_arm = machine.arch.as_ref().is_some_and(|arch| arch != "amd64");
        // Shared cores cannot sustain their requests, and most images do not run on Arm.
        let surprising = (machine.shared_core && !by_type) || (is_arm && !by_type && !by_family);
        let unsold = rule.spot == Some(true) && machine.spot_price.is_none() && machine.price.is_some();
        if other(&rule.machine_type, name)
            || other(&rule.machine_family, machine.family(name))
            || unsold
            || (surprising && !self.particular)
        {
            return Vec::new();
        }
        match (&machine.gpu, self.gpu || rule.gpu.is_some()) {
            (None, true) => menu.catalog.attachable(name, machine).map(Some).collect(),
            (Some(_), false) if !by_type && !by_family => Vec::new(),
            _ => vec![None],
        }
    }
}

fn base(class: &Name, spec: &ClassSpec, settings: CreationSettings) -> Recipe {
    let tainted = settings.taint_class_nodes && class != ComputeClass::DEFAULT;
    let own = tainted.then(|| Taint::new(COMPUTE_CLASS, class, Effect::NoSchedule));
    let taints = spec.taints.iter().cloned().chain(own).collect();
    Recipe { labels: spec.labels.with(COMPUTE_CLASS, class), taints, ..Recipe::default() }
}
