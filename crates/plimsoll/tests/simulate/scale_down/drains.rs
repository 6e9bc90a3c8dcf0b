//! Drains: side by side, undone, interrupted, and not repeated.

use super::{OPTIMIZE, light_pair, on_group, pool, settles_at, taints};
use crate::manifests::{at, budget, deployment, deployment_with, group, pods_annotated, until};
use crate::vocabulary::Simulation;

/// It leaves time for things to happen between the taint at 10m and the first eviction at 12m.
const SLOW: &str = "--node-delete-delay-after-taint 2m";

fn six_light_nodes() -> String {
    pool(6) + &deployment("web", 6, "500m")
}

#[test]
fn nodes_are_drained_one_at_a_time_or_as_many_as_allowed() {
    for (parallelism, evicted) in [(1, 1), (3, 3), (10, 5)] {
        settles_at(1, &six_light_nodes(), &format!("{SLOW} --max-drain-parallelism {parallelism}"))
            .expect(&[&format!("count('evict', before=780) == {evicted}"), "wait('max') == 0"]);
    }
}

#[test]
fn no_pod_is_moved_twice() {
    for parallelism in [1, 3, 10] {
        settles_at(1, &six_light_nodes(), &format!("--max-drain-parallelism {parallelism}"))
            .expect(&["count('evict') == 5"]);
    }
}

#[test]
fn empty_nodes_go_in_batches() {
    settles_at(0, &pool(25), SLOW).expect(&["count('delete', before=780) == 10"]);
    settles_at(0, &pool(25), &format!("{SLOW} --max-scale-down-parallelism 25"))
        .expect(&["count('delete', before=780) == 25"]);
}

#[test]
fn parallel_drains_share_a_budget() {
    let input = six_light_nodes() + &budget("web", "maxUnavailable: 2");
    settles_at(1, &input, &format!("{SLOW} --max-drain-parallelism 10"))
        .expect(&["count('evict', before=780) == 2", "not said('stays after all')"]);
}

#[test]
fn parallel_drains_do_not_count_on_the_same_room() {
    let input = pool(9) + &deployment("web", 9, "1300m");
    settles_at(3, &input, "--max-drain-parallelism 10").expect(&["count('evict') == 6", "wait('max') == 0"]);
}

#[test]
fn waiting_pods_get_a_draining_node_back() {
    let input = pool(2) + &light_pair("") + &at("11m", &deployment("late", 2, "3"));
    let simulation = settles_at(2, &input, SLOW);
    simulation.expect(&["count('evict') == 0", "wait('max') <= 2", "said('stays after all: waiting pods need it')"]);
    assert!(taints(&simulation).is_empty());
}

#[test]
fn a_drain_is_undone_when_its_pods_lose_their_room() {
    let input = pool(2) + &light_pair("") + &at("11m", &deployment("late", 1, "3200m"));
    let simulation = settles_at(2, &input, SLOW);
    simulation.expect(&["count('evict') == 0", "said('fits on no other node')"]);
    assert!(taints(&simulation).is_empty());
}

#[test]
fn a_protected_pod_that_tolerates_the_taint_stops_the_drain() {
    let late = deployment("late", 1, "100m").replace("containers:", "tolerations: [{operator: Exists}], containers:");
    let input = pool(1) + &at("11m", &pods_annotated(&late, "safe-to-evict", "false"));
    let simulation = settles_at(1, &input, SLOW);
    simulation.expect(&["count('evict') == 0", "said('is marked as not safe to evict')"]);
    assert!(taints(&simulation).is_empty());
}

#[test]
fn a_drain_that_a_new_budget_blocks_is_undone() {
    let input = pool(2) + &light_pair("") + &at("11m", &budget("web", "minAvailable: 2"));
    let simulation = settles_at(2, &input, SLOW);
    simulation.expect(&["count('evict') == 0", "said('disruption budget default/web has no room')"]);
    assert!(taints(&simulation).is_empty());
}

#[test]
fn a_restart_at_any_point_of_a_drain_changes_only_its_timing() {
    for every in ["601s", "603s", "606s", "611s", "617s", "13s"] {
        let simulation = settles_at(1, &six_light_nodes(), &format!("--for 30m --restart-every {every}"));
        simulation.expect(&["count('evict') == 5", "count('delete') == 5", "wait('max') == 0"]);
        assert!(taints(&simulation).is_empty(), "{every}");
    }
}

#[test]
fn a_steady_cluster_settles_and_stays_for_a_day() {
    let groups = [("small", 2, 0.12), ("medium", 8, 0.4), ("large", 32, 1.5)]
        .map(|(name, cores, price)| group(name, cores, &format!("price: {price}")));
    let input = groups.concat()
        + &deployment("web", 60, "700m")
        + &deployment("api", 9, "1900m")
        + &deployment("db", 2, "5")
        + &at("30m", &deployment("web", 11, "700m"));
    for profile in ["", OPTIMIZE] {
        for args in ["--seed 1", "--seed 2 --restart-every 47m"] {
            let simulation = Simulation::new(&input, &format!("--for 24h {profile} {args}"));
            simulation.expect(&["pending() == 0", "count('delete') >= 1"]);
            for action in ["create", "evict", "delete"] {
                let times = simulation.times(action);
                assert!(times.iter().all(|&at| at < 5400.0), "{profile} {args}: {action} at {times:?}");
            }
        }
    }
}

#[test]
fn a_node_that_empties_is_not_kept_waiting_by_a_long_queue() {
    let lone = group("lone", 4, "size: 1, taints: [{key: lone, effect: NoSchedule}]");
    let own = format!("{}, tolerations: [{{key: lone}}]", on_group("lone"));
    let args = format!("{SLOW} --max-drain-parallelism 1 --max-scale-down-parallelism 2 --for 40m");
    for ends in [900, 1000, 1100] {
        let job = until(&format!("{ends}s"), &deployment_with("job", 1, "requests: {cpu: 3}", &own));
        let input = pool(100) + &deployment("web", 100, "500m") + &lone + &job;
        // Ten minutes unneeded, two with its taint, and ten seconds each for the review and the cloud.
        let gone = format!("count('delete', 'lone', before={}) == 1", ends + 745);
        Simulation::new(&input, &args).expect(&[&gone, "nodes('pool') > 50"]);
    }
}
