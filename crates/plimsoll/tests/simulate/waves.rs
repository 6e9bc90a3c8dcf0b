//! Large purchases of unlike pods, which the scheduler would not place as planned.

use std::collections::BTreeSet;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::manifests::{at, deployment, deployment_with, group, quota, until};
use crate::vocabulary::Simulation;

/// Small pods and then large ones, which is the worst order: 190 cores, or twelve nodes.
fn unlike() -> [String; 2] {
    [deployment("small", 100, "1"), at("10ms", &deployment("large", 10, "9"))]
}

fn run(workloads: &str, args: &str) -> Simulation {
    Simulation::new(&(group("pool", 16, "") + workloads), &format!("--for 6m {args}"))
}

fn longest_wait(simulation: &Simulation) -> f64 {
    simulation.part("summary").unwrap()["waitSeconds"]["max"].as_f64().unwrap()
}

#[test]
fn unlike_pods_wait_for_one_cold_start_on_little_more_than_they_need() {
    for seed in 0..6 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let apps = [(); 12].map(|()| (rng.random_range(10..30), *[1, 1, 2, 3, 5, 7].choose(&mut rng).unwrap()));
        let app = |(index, (replicas, cores)): (usize, &(u32, u32))| {
            deployment_with(&format!("app-{index}"), *replicas, &format!("requests: {{cpu: {cores}}}"), "")
        };
        let simulation = run(&apps.iter().enumerate().map(app).collect::<String>(), "");
        simulation.expect(&["pending() == 0"]);
        assert!(longest_wait(&simulation) < 110.0, "seed {seed}: a pod waited {} s", longest_wait(&simulation));
        let needed = apps.iter().map(|(replicas, cores)| replicas * cores).sum::<u32>().div_ceil(16);
        let bought = simulation.times("create").len();
        assert!(bought as f64 <= 1.25 * f64::from(needed), "seed {seed}: {bought} nodes for a load of {needed}");
    }
}

#[test]
fn the_first_wave_goes_at_once_and_the_others_before_it_is_ready() {
    let simulation = run(&unlike().concat(), "");
    simulation.expect(&[
        "pending() == 0",
        "count('create', before=1) >= 6",
        "count('create') == count('create', before=15)",
    ]);
    assert!(simulation.times("create").last() > Some(&1.0));
}

#[test]
fn waves_are_the_same_if_the_first_is_ready_before_the_last_is_ordered() {
    let orders = |cold_start| run(&unlike().concat(), &format!("--cold-start {cold_start}")).times("create");
    assert_eq!(orders("200ms"), orders("90s"));
}

#[test]
fn waves_can_be_of_groups_that_are_created_from_the_catalog() {
    let workloads = deployment("small", 1000, "1") + &at("10ms", &deployment("large", 100, "9"));
    let simulation = Simulation::new(&workloads, "--for 6m");
    simulation.expect(&["pending() == 0", "count('create') > count('create', before=1)"]);
    assert!(longest_wait(&simulation) < 110.0, "a pod waited {} s", longest_wait(&simulation));
}

#[test]
fn every_pod_is_told_of_its_wave() {
    let simulation = run(&unlike().concat(), "");
    let items = simulation.part("items").unwrap().as_array().unwrap();
    let events = items.iter().filter(|item| item["reason"] == "TriggeredScaleUp");
    let pods: BTreeSet<_> = events.map(|event| event["involvedObject"]["name"].as_str()).collect();
    assert_eq!(pods.len(), 110);
}

#[test]
fn a_plan_that_the_scheduler_can_fill_goes_whole() {
    let large_first = deployment("large", 10, "9") + &at("10ms", &deployment("small", 100, "1"));
    run(&large_first, "").expect(&["pending() == 0", "count('create', before=1) == 12", "count('create') == 12"]);
}

#[test]
fn a_limit_that_appears_between_waves_binds() {
    let simulation = run(&(unlike().concat() + &at("500ms", &quota("nodes: 10"))), "");
    simulation.expect(&["peak() == 10", "said('exceeded quota')"]);
}

#[test]
fn later_waves_are_dropped_with_their_pods() {
    let simulation = run(&unlike().map(|workload| until("500ms", &workload)).concat(), "");
    simulation.expect(&["count('create') == count('create', before=1)", "count('create') >= 6"]);
}

#[test]
fn a_restart_between_waves_loses_no_pod() {
    run(&unlike().concat(), "--restart-every 1s").expect(&["pending() == 0", "peak() <= 18"]);
}
