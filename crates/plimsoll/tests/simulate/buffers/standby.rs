//! Who gets standby nodes, and which machines can be one.

use super::*;
use crate::manifests::{at, deployment, deployment_with, group_with_spec, until};
use crate::vocabulary::Simulation;

#[test]
fn pods_take_active_room_then_suspended_nodes_then_new_ones() {
    let input = |pods| pool("") + &unit("3") + &active(1) + &standby(1) + &at("20m", &deployment("web", pods, "3"));
    for (pods, wait) in [(1, 0), (2, 30), (3, 90)] {
        let expected = format!("{wait} <= wait('max') <= {}", wait + 1);
        Simulation::new(&input(pods), "").expect(&[
            &expected,
            "count('resume') == 1",
            &format!("nodes() == {}", pods + 2),
        ]);
    }
}

#[test]
fn a_node_that_still_warms_up_is_taken_at_once_and_replaced() {
    let input = pool("") + &unit("3") + &standby(1) + &at("3m", &deployment("web", 1, "1"));
    Simulation::new(&input, "").expect(&[
        "wait('max') == 0",
        "count('resume') == 0",
        "nodes() == 2",
        "suspended() == 1",
    ]);
}

#[test]
fn a_starting_node_wins_only_if_it_will_be_ready_sooner() {
    let input =
        |time| pool("") + &unit("3") + &standby(1) + &at("20m", &standby(2)) + &at(time, &deployment("web", 1, "3"));
    Simulation::new(&input("20m10s"), "").expect(&["count('resume') == 1", "wait('max') <= 31"]);
    Simulation::new(&input("21m20s"), "").expect(&["count('resume') == 0", "wait('max') <= 11"]);
}

#[test]
fn a_node_that_is_being_suspended_can_be_taken() {
    let input = pool("") + &unit("3") + &standby(1) + &at("400s", &deployment("web", 1, "3"));
    Simulation::new(&input, "").expect(&[
        "count('suspend', before=400) == 1",
        "count('resume') == 1",
        "wait('max') <= 45",
    ]);
}

#[test]
fn free_room_on_ordinary_nodes_does_not_count_and_an_idle_one_is_not_suspended() {
    let input = pool("") + &until("20m", &deployment("web", 1, "1")) + &unit("1") + &at("21m", &standby(1));
    Simulation::new(&input, "").expect(&["count('create') == 2", "count('delete') == 1", "suspended() == 1"]);
}

#[test]
fn pods_are_not_spread_over_standby_nodes_that_are_bought_with_theirs() {
    let input = pool("") + &unit("3") + &standby(10) + &deployment("web", 20, "1");
    Simulation::new(&input, "").expect(&["count('create') == 15", "suspended() == 10", "wait('max') <= 91"]);
}

#[test]
fn a_stream_of_pods_does_not_hold_standby_nodes_back() {
    let stream = annotated(&deployment("web", 200, "3"), "plimsoll.dev/pods-per-second: '4'");
    let simulation = Simulation::new(&(pool("") + &unit("3") + &standby(100) + &stream), "--for 5s");
    simulation.expect(&["count('create') >= 100"]);
}

#[test]
fn buffers_share_nodes() {
    let other = buffer("other", &format!("podTemplateRef: {{name: unit}}, replicas: 2, {STANDBY}"));
    Simulation::new(&(pool("") + &unit("1") + &standby(2) + &other), "")
        .expect(&["nodes() == 1", &has("other", [0, 2, 0, 0])]);
}

#[test]
fn the_nodes_of_a_minimum_size_keep_running() {
    let input = pool("size: 2, minSize: 2") + &unit("3") + &standby(2);
    Simulation::new(&input, "--for 2h").expect(&["nodes() == 4", "suspended() == 2"]);
}

#[test]
fn suspended_nodes_are_healthy_and_survive_restarts() {
    let input = pool("") + &unit("3") + &standby(20) + &at("1h", &until("90m", &deployment("web", 2, "3")));
    for every in ["7s", "4m"] {
        Simulation::new(&input, &format!("--for 3h --restart-every {every}")).expect(&[
            "[count(action) for action in ('create', 'suspend', 'resume', 'delete')] == [22, 22, 2, 2]",
            "wait('max') <= 31",
        ]);
    }
}

#[test]
fn a_resume_that_never_ends_is_raced_by_a_new_node() {
    let input = pool("resumes: false") + &unit("3") + &standby(3) + &at("20m", &deployment("web", 1, "3"));
    for args in ["", "--restart-every 17s"] {
        Simulation::new(&input, &format!("--for 1h {args}")).expect(&[
            "count('resume') == 1",
            "wait('max') <= 152",
            "said('did not resume')",
            "nodes() == 4",
        ]);
    }
}

#[test]
fn suspended_nodes_do_not_hold_a_hostname_spread_at_zero() {
    let spread = "topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, \
                  whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    let web = |pods| at("20m", &deployment_with("web", pods, "requests: {cpu: 1}", spread));
    let input = pool("size: 1, minSize: 1") + &unit("3") + &standby(3);
    Simulation::new(&(input.clone() + &web(4)), "").expect(&["wait('max') == 0", "count('resume') == 0"]);
    Simulation::new(&(input + &web(8)), "").expect(&["wait('max') <= 31", "count('resume') == 1"]);
}

#[test]
fn active_units_are_not_spread_onto_a_node_that_is_bought_for_standby() {
    let plain = (unit("3") + &standby(1)).replace("unit", "plain");
    let input = pool("size: 1, minSize: 1, maxSize: 2") + &spread_unit("1", "kubernetes.io/hostname") + &active(3);
    Simulation::new(&(input + &plain), "--for 6h").expect(&["count('create') == 1", "suspended() == 1"]);
}

#[test]
fn active_units_allow_for_a_zone_that_has_only_suspended_nodes() {
    let plain = (unit_with("requests: {cpu: 3}", "nodeSelector: {pool: far}") + &standby(2)).replace("unit", "plain");
    let input = pool("zone: a, size: 1, minSize: 1")
        + &group("far", 4, "price: 0.2, zone: b, labels: {pool: far}")
        + &plain
        + &spread_unit("1", "topology.kubernetes.io/zone")
        + &at("20m", &active(4));
    Simulation::new(&input, "--for 3h").expect(&["count('resume') == 1", "count('delete') == 0", "suspended() == 2"]);
}

#[test]
fn units_that_are_spread_buy_nothing_on_the_strength_of_a_sold_out_zone() {
    let input = pool("zone: a")
        + &group("sold-out", 4, "price: 0.2, zone: b, stock: 0")
        + &group("fixed", 4, "zone: b, size: 1, minSize: 1, maxSize: 1, cannotSuspend: provider")
        + &spread_unit("3", "topology.kubernetes.io/zone")
        + &standby(6);
    Simulation::new(&input, "--for 6h").expect(&["count('create') == count('create', before=1)", "suspended() == 1"]);
}

#[test]
fn ineligible_machines_are_never_chosen() {
    for (spec, cause) in [
        ("capacity: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}", "GPUs"),
        ("capacity: {cpu: 4, memory: 16Gi, google.com/tpu: 1}", "TPUs"),
        ("capacity: {cpu: 4, memory: 209Gi}", "more than 208 GB"),
        ("machineType: c3-standard-8-lssd", "local SSDs"),
        ("machineType: n2d-standard-4, labels: {cloud.google.com/gke-confidential-nodes: 'true'}", "confidential"),
        ("machineType: n2-standard-4, labels: {kubernetes.io/os: windows}", "Windows"),
        ("capacity: {cpu: 4, memory: 16Gi}, labels: {node.kubernetes.io/instance-type: m5.metal}", "bare-metal"),
        ("machineType: n2-standard-4, cannotSuspend: csek", "customer-supplied"),
        ("machineType: n2-standard-4, cannotSuspend: noAcpiS3", "ACPI S3"),
        ("machineType: n2-standard-4, cannotSuspend: provider", "the provider cannot"),
    ] {
        let input = group_with_spec("odd", &format!("price: 0.01, {spec}")) + &unit("1") + &standby(1);
        Simulation::new(&input, "").expect(&[
            "count('create') == 0",
            &is_not_ready("cold"),
            &format!("said('{cause}')"),
        ]);
        Simulation::new(&(input + &pool("")), "").expect(&["count('create', 'odd') == 0", "suspended() == 1"]);
    }
}
