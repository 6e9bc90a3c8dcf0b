//! ComputeClasses, and manifests that were written for GKE.

use std::fs;
use std::process::Command;

use plimsoll_model::manifest::{Manifests, Source};
use plimsoll_model::{COMPUTE_CLASS_CRD, ClassSpec, Object};
use serde_json::{Value, json};

use crate::{both_accept, both_refuse, cluster_with};

const EVERY_FIELD: &str = include_str!("every-field.yaml");
const NOT_WITH_NODEPOOLS: &str = "Nodepool field cannot be set along with other nodepool configuration fields";

const GOOD_SPECS: &[&str] = &[
    "{}",
    "{priorities: null, nodePoolAutoCreation: {enabled: null}, activeMigration: null, description: null}",
    "{whenUnsatisfiable: ScaleUpAnyway, activeMigration: {ensureAllDaemonSetPodsRunning: true}}",
    "{autoscalingPolicy: {consolidationDelayMinutes: 1440, consolidationThreshold: 0, gpuConsolidationThreshold: 100}}",
    "{nodePoolConfig: {nodeLabels: {example.com/team: shop}, taints: [{key: a, effect: NoExecute}]}}",
    "{minimumCapacity: {targetNodeCount: 100000}, priorityDefaults: {location: {zones: [a], locationPolicy: BALANCED}}}",
];
const BAD_SPECS: &[(&str, &str)] = &[
    ("{priority: []}", "unknown field"),
    ("{activeMigration: null, nodePoolAutoCreation: {enable: true}}", "unknown field"),
    ("{nodePoolAutoCreation: true}", "nodePoolAutoCreation"),
    ("{whenUnsatisfiable: Never}", "whenUnsatisfiable"),
    ("{autoscalingPolicy: {consolidationDelayMinutes: 0}}", "consolidationDelayMinutes"),
    ("{autoscalingPolicy: {consolidationThreshold: 101}}", "consolidationThreshold"),
    ("{autoscalingPolicy: {gpuConsolidationThreshold: -1}}", "gpuConsolidationThreshold"),
    ("{minimumCapacity: {targetNodeCount: -1}}", "targetNodeCount"),
    ("{minimumCapacity: {targetNodeCount: 100001}}", "100000"),
    ("{nodePoolConfig: {nodeLabels: {'not a key': b}}}", "valid label key"),
    ("{nodePoolConfig: {taints: [{key: a}]}}", "effect"),
    ("{nodePoolConfig: {autoRepair: always}}", "autoRepair"),
    ("{priorityDefaults: {location: {zones: []}}}", "zones"),
];
const GOOD_PRIORITIES: &[&str] = &[
    "{machineFamily: n2, minCores: 8, minMemoryGb: 32, spot: true}, {machineType: n2-standard-4}",
    "{nodepools: [a, b], priorityScore: 1000, allocationStrategy: lowest-cost}, {spot: false, priorityScore: 1}",
    "{gpu: {type: nvidia-tesla-t4, count: 2}, maxPodsPerNode: 8, minimumCapacity: {targetNodeCount: 1}}",
    "{nodeLabels: {a: ''}, taints: [{key: a/b, value: c, effect: NoSchedule}], location: {locationPolicy: ANY}}",
    "{nodepools: [], spot: true}, {nodepools: [a], nodeLabels: {}, taints: [], spot: null}",
];
const BAD_PRIORITIES: &[(&str, &str)] = &[
    ("{machineFamily: n2, machineType: n2-standard-4}", "MachineFamily and MachineType cannot be set together"),
    ("{machineType: n2-standard-4, minCores: 0}", "MachineType cannot be set together with MinCores/MinMemoryGb"),
    ("{machineType: n2-standard-4, minMemoryGb: 8}", "MachineType cannot be set together with MinCores/MinMemoryGb"),
    ("{spot: true}, {priorityScore: 5}", "PriorityScore must be set for all priorities or for none of them"),
    ("{nodepools: [a], spot: false}", NOT_WITH_NODEPOOLS),
    ("{nodepools: [a], nodeLabels: {a: b}}", NOT_WITH_NODEPOOLS),
    ("{nodepools: [a], minimumCapacity: {targetNodeCount: 1}}", NOT_WITH_NODEPOOLS),
    ("{nodepools: [a], enableNestedVirtualization: false}", NOT_WITH_NODEPOOLS),
    ("{machinefamily: n2}", "unknown field"),
    ("{priorityScore: 0}", "priorityScore"),
    ("{minCores: -1}", "minCores"),
    ("{maxPodsPerNode: 257}", "maxPodsPerNode"),
    ("{minimumCapacity: {targetNodeCount: 4000000000}}", "100000"),
    ("{gpu: {count: 65536}}", "gpu.count"),
    ("{location: {locationPolicy: Balanced}}", "locationPolicy"),
    ("{nodeLabels: {a: 'not a value'}}", "nodeLabels.a"),
    ("{taints: [{key: 'not a key', effect: NoSchedule}]}", "taints[0].key"),
    ("{flexStart: true}", "flexStart"),
];

fn class(spec: &str) -> String {
    format!("apiVersion: cloud.google.com/v1\nkind: ComputeClass\nmetadata: {{name: class}}\nspec: {spec}\n")
}

fn with_priorities(priorities: &str) -> String {
    class(&format!("{{priorities: [{priorities}]}}"))
}

/// The spec as it is written, and as it is understood.
fn read(manifest: &str) -> (Value, ClassSpec) {
    let mut manifest = Manifests::read([Source::new("test.yaml", manifest)]).unwrap().items.remove(0);
    let Object::ComputeClass(class) = manifest.object else { panic!("not a class") };
    (manifest.value["spec"].take(), class.spec.unwrap())
}

#[test]
fn classes_are_judged_alike() {
    let plane = &cluster_with(COMPUTE_CLASS_CRD);
    GOOD_SPECS.iter().for_each(|spec| both_accept(plane, &class(spec)));
    BAD_SPECS.iter().for_each(|(spec, words)| both_refuse(plane, &class(spec), words));
    GOOD_PRIORITIES.iter().for_each(|list| both_accept(plane, &with_priorities(list)));
    BAD_PRIORITIES.iter().for_each(|(list, words)| both_refuse(plane, &with_priorities(list), words));
    both_accept(plane, &with_priorities(&["{nodeLabels: {a: b}}"; 1000].join(", ")));
    both_refuse(plane, &with_priorities(&["{spot: true}"; 1001].join(", ")), "at most 1000");

    let (written, _) = read(EVERY_FIELD);
    for (field, value) in written["priorities"][0].as_object().unwrap() {
        if field != "allocationStrategy" {
            let priority = json!({"nodepools": ["a"], field: value});
            both_refuse(plane, &with_priorities(&priority.to_string()), NOT_WITH_NODEPOOLS);
        }
    }
    plane.apply(EVERY_FIELD);
    assert_eq!(plane.get_json(&["cc", "class"])["spec"], written);
}

#[test]
fn a_field_is_reported_by_its_path_unless_it_asks_for_nothing() {
    let (written, spec) = read(EVERY_FIELD);
    for field in &spec.unhonoured {
        let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
        assert!(written.pointer(&pointer).is_some(), "{field}");
    }
    assert_eq!(spec.unhonoured.len(), 41);
    assert_eq!(spec.creation_barred_by.as_deref(), Some("nodePoolConfig.confidentialNodeType"));

    let off = "{gpu: {driverVersion: default}, flexStart: {enabled: false}, enableNestedVirtualization: false}";
    let (_, spec) = read(&with_priorities(off));
    assert_eq!((spec.unhonoured, &spec.priorities[0].creation_barred_by), (Vec::new(), &None));
}

#[test]
fn manifests_for_gke_are_accepted_unchanged() {
    let plimsoll = |arguments: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_plimsoll")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gke");
    let plane = cluster_with(&plimsoll(&["crds"]));
    let created = plane.kubectl(&["apply", "--filename", folder]);
    assert_eq!(created.lines().count(), fs::read_dir(folder).unwrap().count());

    let outcome: Value = serde_json::from_str(&plimsoll(&["simulate", "-f", folder, "-o", "json"])).unwrap();
    for (kind, resource) in [("CapacityQuota", "cq"), ("ComputeClass", "ccs")] {
        let simulated = outcome["items"].as_array().unwrap().iter().filter(|object| object["kind"] == kind);
        assert_eq!(simulated.count(), plane.list(resource).len(), "{kind}");
    }
}
