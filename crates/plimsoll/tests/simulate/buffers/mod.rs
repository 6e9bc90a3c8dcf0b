//! CapacityBuffers, beyond the cases.

mod active;
mod limits;
mod sizes;
mod standby;
mod upkeep;

use crate::manifests::{annotated, group, object};

const STANDBY: &str = "provisioningStrategy: buffer.gke.io/standby-capacity";

/// Of 4 cores and 16 GiB.
fn pool(more_spec: &str) -> String {
    group("pool", 4, &format!("price: 0.2, {more_spec}"))
}

/// Named `unit`.
fn unit_with(resources: &str, more_pod_spec: &str) -> String {
    let spec = format!("containers: [{{name: app, image: app, resources: {{{resources}}}}}], {more_pod_spec}");
    let template = format!("metadata: {{labels: {{app: unit}}}}, spec: {{{spec}}}");
    object("v1", "PodTemplate", "unit", &template).replace("\nspec:", "\ntemplate:")
}

fn spread_unit(cpu: &str, key: &str) -> String {
    let rule = "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: unit}}";
    unit_with(
        &format!("requests: {{cpu: {cpu}}}"),
        &format!("topologySpreadConstraints: [{{topologyKey: {key}, {rule}}}]"),
    )
}

fn unit(cpu: &str) -> String {
    unit_with(&format!("requests: {{cpu: {cpu}}}"), "")
}

fn buffer(name: &str, spec: &str) -> String {
    object("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", name, spec)
}

/// Named `hot`.
fn active(units: u32) -> String {
    buffer("hot", &format!("podTemplateRef: {{name: unit}}, replicas: {units}"))
}

/// Named `cold`.
fn standby(units: u32) -> String {
    buffer("cold", &format!("podTemplateRef: {{name: unit}}, replicas: {units}, {STANDBY}"))
}

fn with_term(buffer: &str, term: &str, value: &str) -> String {
    annotated(buffer, &format!("buffer.gke.io/standby-capacity-{term}: {value}"))
}

/// An expectation on the buffer's units.
fn has(buffer: &str, [ready, suspended, starting, missing]: [u32; 4]) -> String {
    let fields = "('readyReplicas', 'suspendedReplicas', 'startingReplicas', 'missingReplicas')";
    format!(
        "[status('CapacityBuffer', '{buffer}')[f] for f in {fields}] == [{ready}, {suspended}, {starting}, {missing}]"
    )
}

fn wants(buffer: &str, units: u32) -> String {
    format!("status('CapacityBuffer', '{buffer}')['replicas'] == {units}")
}

fn is_not_ready(buffer: &str) -> String {
    format!("condition('CapacityBuffer', '{buffer}', 'ReadyForProvisioning') == 'False'")
}
