//! Buffers under CapacityQuotas and the cloud's own quotas.

use super::*;
use crate::manifests::{at, deployment, quota};
use crate::vocabulary::Simulation;

fn cloud_quota(limits: &str) -> String {
    object("plimsoll.dev/v1alpha1", "CloudQuota", "region", &format!("limits: {{{limits}}}"))
}

/// Units that only go on nodes of 4 cores, and a group of 8.
fn two_shapes(large_spec: &str) -> String {
    pool("labels: {size: small}")
        + &group("large", 8, large_spec)
        + &unit_with("requests: {cpu: 3}", "nodeSelector: {size: small}")
}

#[test]
fn suspended_nodes_count_against_a_capacity_quota_and_active_units_come_first() {
    let input = pool("") + &quota("cpu: 12") + &unit("3") + &standby(3) + &active(1);
    Simulation::new(&input, "").expect(&["peak() == 3", &has("hot", [1, 0, 0, 0]), &has("cold", [0, 2, 0, 1])]);
}

#[test]
fn only_as_many_idle_nodes_go_as_pods_need_and_standby_ones_first() {
    let input = two_shapes("") + &quota("cpu: 16") + &active(2) + &standby(2) + &at("20m", &deployment("big", 1, "7"));
    for args in ["", "--restart-every 9s"] {
        Simulation::new(&input, &format!("--for 2h {args}")).expect(&[
            "peak(pool=4, large=8) == 16",
            "count('delete') == 2",
            "wait('max') <= 130",
            &has("hot", [2, 0, 0, 0]),
        ]);
    }
}

#[test]
fn nothing_is_given_up_for_a_pod_that_would_still_not_fit() {
    let input = two_shapes("") + &quota("cpu: 7") + &active(1) + &at("20m", &deployment("big", 1, "7"));
    Simulation::new(&input, "").expect(&["count('delete') == 0", &has("hot", [1, 0, 0, 0])]);
}

#[test]
fn a_sold_out_group_does_not_make_a_buffer_come_and_go() {
    let input = two_shapes("stock: 0") + &quota("cpu: 8") + &active(2) + &at("20m", &deployment("big", 1, "7"));
    Simulation::new(&input, "--for 12h --restart-every 11m").expect(&["count('create') == 2"]);
}

#[test]
fn a_suspended_node_frees_its_vcpus_and_a_resume_needs_them_back() {
    let input = pool("") + &cloud_quota("cpu: 8") + &unit("3") + &standby(5);
    Simulation::new(&input, "--for 1h").expect(&["count('create', before=300) == 2", "suspended() == 5"]);
    Simulation::new(&(input + &at("1h", &deployment("web", 3, "3"))), "--for 2h").expect(&[
        "count('resume') == 2",
        "pending() == 1",
        "said('CloudQuota/region')",
    ]);
}

#[test]
fn a_node_that_is_being_suspended_is_not_resumed_past_a_quota_that_is_overdrawn() {
    let input = pool("") + &unit("3") + &standby(1) + &at("400s", &deployment("web", 1, "3"));
    Simulation::new(&(input + &at("398s", &cloud_quota("cpu: 2"))), "").expect(&[
        "count('suspend', before=398) == 1",
        "count('resume') == 0",
        "said('CloudQuota/region')",
    ]);
}

#[test]
fn a_suspended_node_keeps_its_address_and_its_memory_counts_as_disk() {
    let input = |limits| pool("") + &cloud_quota(limits) + &unit("3") + &standby(3);
    Simulation::new(&input("addresses: 2"), "").expect(&["peak() == 2", &has("cold", [0, 2, 0, 1])]);
    Simulation::new(&input("disk: 340Gi"), "")
        .expect(&[&has("cold", [1, 2, 0, 0]), "said('is not suspended: CloudQuota/region')"]);
}

#[test]
fn a_standby_buffer_leaves_a_class_the_nodes_of_its_minimum() {
    let spec = "priorities: [{nodepools: [pool]}], minimumCapacity: {targetNodeCount: 2}";
    let input = pool("labels: {cloud.google.com/compute-class: web}")
        + &object("cloud.google.com/v1", "ComputeClass", "web", spec)
        + &unit_with("requests: {cpu: 3}", "nodeSelector: {cloud.google.com/compute-class: web}")
        + &standby(2);
    Simulation::new(&(input.clone() + &quota("nodes: 3")), "")
        .expect(&["suspended() == 1", &has("cold", [0, 1, 0, 1])]);
    Simulation::new(&input, "").expect(&["count('create') == 4", "nodes() == 4", &has("cold", [0, 2, 0, 0])]);
}

#[test]
fn a_standby_node_opens_a_zone_to_spread_units_only_where_a_second_can_follow() {
    let cold = unit("3").replace("unit", "plain") + &standby(1).replace("unit", "plain");
    let hot = spread_unit("1", "topology.kubernetes.io/zone") + &active(3);
    let run = |home: &str, limits: &str| {
        let input = pool(&format!("zone: a, {home}")) + &group("far", 4, "zone: b, price: 0.1") + &quota(limits);
        Simulation::new(&(input + &hot + &cold), "--for 3h")
    };
    run("size: 1", "nodes: 9").expect(&["nodes('far') == 0", &has("cold", [0, 1, 0, 0])]);
    run("size: 1, maxSize: 1", "nodes: 3").expect(&["count('create') == 2", &has("cold", [0, 1, 0, 0])]);
    run("size: 1, maxSize: 1", "nodes: 2").expect(&[
        "count('create') == 0",
        &has("cold", [0, 0, 0, 1]),
        "said('exceeded quota')",
    ]);
}

#[test]
fn a_standby_unit_keeps_its_own_node_while_the_larger_ones_of_a_minimum_start() {
    let class = "cloud.google.com/compute-class: web";
    let spec = "priorities: [{nodepools: [large]}, {nodepools: [pool]}], minimumCapacity: {targetNodeCount: 5}";
    let input = pool(&format!("labels: {{{class}, size: small}}"))
        + &group("large", 32, &format!("labels: {{{class}}}"))
        + &object("cloud.google.com/v1", "ComputeClass", "web", spec)
        + &unit_with("requests: {cpu: 3}", &format!("nodeSelector: {{{class}, size: small}}"))
        + &standby(1);
    Simulation::new(&input, "").expect(&["count('create', 'pool') == 1", &has("cold", [0, 1, 0, 0])]);
}
