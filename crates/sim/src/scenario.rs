//! Manifests as a checked timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::manifest::{InputError, Manifest, Manifests};
use plimsoll_model::well_known::{AT, PODS_PER_SECOND, UNTIL};
use plimsoll_model::{
    Admission, Catalog, Group, Key, Kind, Menu, Meta, Name, NodeGroupSpec, Object, PodTemplate, Problem, Time,
    parse_duration,
};
use serde::Deserialize;
use serde_json::Value;

use crate::START;
use crate::trace::{Candidate, Replay};

/// Several times what Kubernetes itself supports.
pub(crate) const MAX_PODS: u64 = 2_000_000;
const MAX_INITIAL_NODES: u64 = 100_000;
const USUAL_ZONES: [&str; 3] = ["us-central1-a", "us-central1-b", "us-central1-c"];

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Apply(Box<Entry>),
    Group(Box<(NodeGroupSpec, Group)>),
    Delete(Kind, Key),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub object: Object,
    pub value: Arc<Value>,
    /// The time between one new pod and the next.
    pub pace: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// In order of time. Within one moment, what others refer to comes first.
    pub(crate) changes: Vec<(Duration, Change)>,
    pub(crate) menu: Arc<Menu>,
    /// As it is once every object has been applied.
    pub(crate) admission: Admission,
    /// It has no NodeGroup, so groups are created for any pod.
    pub(crate) groupless: bool,
    pub(crate) trace: Arc<Replay>,
    /// How long the cluster runs as it is at first, before anything changes.
    pub(crate) warm_up: Duration,
    /// What was left out or assumed.
    pub notes: Vec<String>,
    /// How many objects it has.
    pub objects: usize,
}

struct Timing {
    at: Duration,
    until: Option<Duration>,
    pace: Option<Duration>,
}

fn timing(kind: Kind, value: &Value) -> Result<Timing, Problem> {
    let problem = |key, cause: String| Problem::new(&["metadata", "annotations", key], cause);
    let text = |key: &str| value["metadata"]["annotations"][key].as_str();
    let time = |key| text(key).map(parse_duration).transpose().map_err(|cause| problem(key, cause));
    let (at, until) = (time(AT)?.unwrap_or_default(), time(UNTIL)?);
    if until.is_some_and(|until| until <= at) {
        return Err(problem(UNTIL, format!("must be later than {AT}")));
    }
    let pace = text(PODS_PER_SECOND).map(|text| {
        if !kind.is_workload() || kind == Kind::DaemonSet {
            return Err(problem(PODS_PER_SECOND, format!("a {kind} has no replicas to create at a rate")));
        }
        let pace = text
            .parse::<f64>()
            .ok()
            .filter(|rate| *rate > 0.0)
            .and_then(|rate| Duration::try_from_secs_f64(1.0 / rate).ok());
        pace.ok_or_else(|| problem(PODS_PER_SECOND, format!("{text:?} is not a positive number")))
    });
    Ok(Timing { at, until, pace: pace.transpose()? })
}

/// A Pod's own spec, read as the template that it was made from.
pub(crate) fn pod_template(pod: &Value) -> PodTemplate {
    PodTemplate::deserialize(pod).expect("it has been read as a Pod")
}

impl Scenario {
    /// For a simulation, every PriorityClass and RuntimeClass that a pod names must be in the input.
    pub fn new(manifests: Manifests, catalog: &Catalog) -> Result<Self, InputError> {
        Self::build(manifests, catalog, true)
    }

    /// Checks manifests that may rely on objects which only the cluster has.
    pub fn check(manifests: Manifests, catalog: &Catalog) -> Result<Self, InputError> {
        Self::build(manifests, catalog, false)
    }

    fn build(manifests: Manifests, catalog: &Catalog, self_contained: bool) -> Result<Self, InputError> {
        let mut scenario = Self { objects: manifests.items.len(), ..Self::default() };
        if !manifests.skipped.is_empty() {
            let kinds: Vec<_> = manifests.skipped.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
            scenario.notes.push(format!("skipped kinds that are not simulated: {}", kinds.join(", ")));
        }
        let mut timed = Vec::new();
        for manifest in scenario.without_offspring(manifests.items) {
            let (kind, key) = manifest.object.identity();
            let timing = timing(kind, &manifest.value).map_err(|problem| manifest.origin.error(&problem))?;
            timed.push((timing, kind, key, manifest));
        }
        timed.sort_by_key(|(timing, kind, ..)| (timing.at, *kind));

        let mut checker = Checker { self_contained, ..Checker::default() };
        let mut deletions = Vec::new();
        for (Timing { at, until, pace }, kind, key, Manifest { object, value, origin }) in timed {
            let change = match object {
                Object::NodeGroup(group) => {
                    group.resolve(catalog).map(|resolved| Change::Group(Box::new((group.spec, resolved))))
                }
                object => Ok(Change::Apply(Box::new(Entry { object, value: Arc::new(value), pace }))),
            };
            let change = change.and_then(|change| checker.check(&change).map(|()| change));
            scenario.changes.push((at, change.map_err(|problem| origin.error(&problem))?));
            deletions.extend(until.map(|until| (until, Change::Delete(kind, key))));
        }
        if self_contained && !scenario.changes.iter().any(|(_, change)| matches!(change, Change::Group(_))) {
            scenario.notes.push("there is no NodeGroup, so any machine type of the catalog may be bought".to_owned());
            scenario.groupless = true;
        }
        scenario.admission = checker.admission;
        scenario.menu = Arc::new(Menu { catalog: catalog.clone(), zones: zones(&scenario.changes) });
        // What is deleted and applied again in one moment is there afterwards.
        scenario.changes.splice(..0, deletions);
        scenario.changes.sort_by_key(|(at, _)| *at);
        Ok(scenario)
    }

    /// A dump holds a Deployment, its ReplicaSets and their pods. Simulating all three would triple the pods.
    fn without_offspring(&mut self, mut items: Vec<Manifest>) -> Vec<Manifest> {
        let workloads: BTreeSet<_> =
            items.iter().map(|item| item.object.identity()).filter(|(kind, _)| kind.is_workload()).collect();
        let before = items.len();
        items.retain(|item| {
            let Ok(metadata) = Meta::deserialize(&item.value["metadata"]) else { return true };
            let owner =
                metadata.controller().and_then(|owner| Some((owner.kind?, Key::new(metadata.namespace, owner.name))));
            !(matches!(item.object, Object::Pod(_) | Object::Workload(_))
                && owner.is_some_and(|owner| workloads.contains(&owner)))
        });
        if items.len() < before {
            self.notes.push(format!(
                "skipped {} objects that a workload in the input creates by itself",
                before - items.len()
            ));
        }
        items
    }

    /// Puts off the trace, the timeline and paced workloads by that long. Pods from before then count in no wait.
    pub fn warm_up_for(&mut self, warm_up: Duration) {
        let is_traced = |entry: &Entry| self.trace.workloads.iter().any(|(id, _)| *id == entry.object.identity());
        for (at, change) in &mut self.changes {
            if !at.is_zero() || matches!(change, Change::Apply(entry) if entry.pace.is_some() && !is_traced(entry)) {
                *at = at.saturating_add(warm_up);
            }
        }
        self.changes.sort_by_key(|(at, _)| *at);
        self.warm_up = warm_up;
    }

    /// Counted from the end of the warm-up.
    pub fn last_change(&self) -> Duration {
        self.changes.last().map_or(Duration::ZERO, |(at, _)| at.saturating_sub(self.warm_up)).max(self.trace.length)
    }

    pub fn is_empty(&self) -> bool {
        self.objects == 0 && self.trace.steps.is_empty()
    }

    /// The end of the warm-up. A trace with dates runs on those dates, so that schedules meet the right hours.
    pub(crate) fn time_zero(&self) -> Time {
        self.trace.began.unwrap_or(START)
    }

    /// The PodTemplates and the workloads that have replicas, each as it is first applied.
    pub(crate) fn templates(&self) -> Vec<Candidate<'_>> {
        let mut found = BTreeMap::new();
        for (_, change) in &self.changes {
            let Change::Apply(entry) = change else { continue };
            let template = match entry.object.identity().0 {
                Kind::PodTemplate => &entry.value["template"],
                kind if kind.is_workload() && kind != Kind::DaemonSet => &entry.value["spec"]["template"],
                _ => continue,
            };
            found.entry(entry.object.identity()).or_insert(template);
        }
        found.into_iter().map(|((kind, key), template)| Candidate { kind, key, template }).collect()
    }

    /// The keys of its node groups' taints.
    pub(crate) fn taints(&self) -> BTreeSet<Name> {
        let groups = self.changes.iter().filter_map(|(_, change)| match change {
            Change::Group(group) => Some(&group.0),
            _ => None,
        });
        groups.flat_map(|group| &group.taints).map(|taint| taint.key.clone()).collect()
    }

    /// Leaves out the input's own buffers, and notes that it did.
    pub fn leave_out_buffers(&mut self) {
        let is_buffer = |change: &Change| matches!(change, Change::Apply(entry) if matches!(entry.object, Object::CapacityBuffer(_)));
        if self.changes.extract_if(.., |(_, change)| is_buffer(change)).count() > 0 {
            self.notes.push("the input's own CapacityBuffers are left out".to_owned());
        }
    }

    /// They are there from the start.
    pub(crate) fn add(&mut self, manifests: Manifests) {
        let entry = |Manifest { object, value, .. }| Box::new(Entry { object, value: Arc::new(value), pace: None });
        let later = self.changes.partition_point(|(at, _)| at.is_zero());
        self.changes
            .splice(later..later, manifests.items.into_iter().map(|item| (Duration::ZERO, Change::Apply(entry(item)))));
    }
}

/// The cloud can create groups in the usual zones, and in any that the input's groups and classes name.
fn zones(changes: &[(Duration, Change)]) -> Vec<Name> {
    let mut zones = BTreeSet::from(USUAL_ZONES.map(Name::from));
    for (_, change) in changes {
        match change {
            Change::Group(group) => zones.extend(group.0.zone.clone()),
            Change::Apply(entry) => {
                let Object::ComputeClass(class) = &entry.object else { continue };
                zones.extend(
                    class.spec.iter().flat_map(|spec| &spec.priorities).flat_map(|priority| priority.zones.clone()),
                );
            }
            Change::Delete(..) => {}
        }
    }
    zones.into_iter().collect()
}

/// Refuses what the API server would refuse, and what is too large to simulate.
#[derive(Default)]
struct Checker {
    self_contained: bool,
    admission: Admission,
    most_pods: BTreeMap<(Kind, Key), u32>,
    daemon_sets: BTreeSet<Key>,
    pods: u64,
    nodes: u64,
}

impl Checker {
    fn check(&mut self, change: &Change) -> Result<(), Problem> {
        let too_many = |field, what, limit| {
            Problem::new(&["spec", field], format!("takes the input past the limit of {limit} {what}"))
        };
        match change {
            Change::Group(group) => {
                self.nodes += u64::from(group.0.size);
                if self.nodes > MAX_INITIAL_NODES {
                    return Err(too_many("size", "nodes", MAX_INITIAL_NODES));
                }
                (self.all_pods() <= MAX_PODS).then_some(()).ok_or_else(|| too_many("size", "pods", MAX_PODS))
            }
            Change::Apply(entry) => match &entry.object {
                Object::Pod(pod) => self.admit(&pod.key, &pod_template(&entry.value), &[]),
                Object::Workload(workload) => {
                    let most = self.most_pods.entry((workload.kind, workload.key.clone())).or_default();
                    self.pods += u64::from(workload.replicas.saturating_sub(*most));
                    *most = workload.replicas.max(*most);
                    self.daemon_sets.extend((workload.kind == Kind::DaemonSet).then(|| workload.key.clone()));
                    if self.all_pods() > MAX_PODS {
                        let field = match workload.kind {
                            Kind::DaemonSet => "template",
                            Kind::Job => "parallelism",
                            _ => "replicas",
                        };
                        return Err(too_many(field, "pods", MAX_PODS));
                    }
                    self.admit(&workload.key, &workload.template, &["spec", "template"])
                }
                Object::PodTemplate(unit) => self.admit(&unit.metadata.key(), &unit.template, &["template"]),
                other => {
                    self.admission.insert(other.clone());
                    Ok(())
                }
            },
            Change::Delete(..) => Ok(()),
        }
    }

    fn all_pods(&self) -> u64 {
        self.pods + self.daemon_sets.len() as u64 * self.nodes
    }

    fn admit(&self, key: &Key, template: &PodTemplate, within: &[&str]) -> Result<(), Problem> {
        let Err(mut problem) = self.admission.admit(&key.namespace, template) else { return Ok(()) };
        if !self.self_contained && problem.path.last().is_some_and(|field| field.ends_with("ClassName")) {
            return Ok(());
        }
        problem.path.splice(..0, within.iter().map(|&step| step.to_owned()));
        Err(problem)
    }
}
