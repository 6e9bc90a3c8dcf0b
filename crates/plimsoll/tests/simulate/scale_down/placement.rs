//! Whether a node's pods have somewhere to go once it is gone.

use super::{OPTIMIZE, leaves_both_alone, light_pair, on_group, pool, settles_at};
use crate::manifests::{at, budget, deployment_with, group, object};
use crate::vocabulary::Simulation;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

fn spread(key: &str, more: &str) -> String {
    let rule = "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}";
    format!("topologySpreadConstraints: [{{topologyKey: {key}, {rule}, {more}}}]")
}

fn apart(key: &str) -> String {
    let term = format!("topologyKey: {key}, labelSelector: {{matchLabels: {{app: web}}}}");
    format!("affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}")
}

fn zones(size: u32) -> String {
    ["a", "b"].map(|zone| group(zone, 4, &format!("zone: {zone}, size: {size}"))).concat()
}

#[test]
fn anti_affinity_keeps_a_node_for_each_pod() {
    leaves_both_alone(&(pool(4) + &light_pair(&apart(HOST))), "");
}

#[test]
fn a_pod_does_not_keep_its_own_successor_out_of_its_zone() {
    let anchor = |zone| group(&format!("{zone}-kept"), 4, &format!("zone: {zone}, size: 1, minSize: 1"));
    let anchors = ["a", "b"].map(|zone| at("1m", &anchor(zone))).concat();
    settles_at(2, &(zones(1) + &anchors + &light_pair(&apart(ZONE))), "")
        .expect(&["[nodes('a'), nodes('b')] == [0, 0]", "count('evict') == 2"]);
}

#[test]
fn a_pod_that_waits_for_its_old_node_to_leave_the_spread_buys_nothing() {
    for (groups, key) in [(pool(2), HOST), (zones(1), ZONE)] {
        for args in ["", "--restart-every 7s --for 15m"] {
            settles_at(1, &(groups.clone() + &light_pair(&spread(key, ""))), args)
                .expect(&["count('evict') == 1", "wait('max') <= 60"]);
        }
    }
}

fn guarded_spread(key: &str, more: &str, unavailable: u32) -> String {
    deployment_with("web", 6, "requests: {cpu: 100m}", &spread(key, more))
        + &budget("web", &format!("maxUnavailable: {unavailable}"))
}

#[test]
fn no_drain_starts_that_a_spread_and_a_budget_would_stall() {
    leaves_both_alone(&(pool(2) + &guarded_spread(HOST, "", 1)), "--for 12h");
    leaves_both_alone(&(zones(1) + &guarded_spread(ZONE, "", 2)), "--for 12h");
}

#[test]
fn no_replacement_is_bought_for_a_drain_that_would_stall() {
    let input = zones(1).replace("size: 1", "size: 1, price: 1")
        + &group("cheap", 4, "zone: a, price: 0.5")
        + &guarded_spread(ZONE, "", 1).replace("100m", "1200m");
    Simulation::new(&input, &format!("--for 12h {OPTIMIZE}")).expect(&[
        "count('evict', 'b') == 0",
        "count('create') == nodes('cheap')",
        "wait('max') == 0",
    ]);
}

#[test]
fn a_spread_under_a_budget_is_drained_where_that_can_finish() {
    settles_at(1, &(pool(2) + &guarded_spread(HOST, "", 3)), "");
    settles_at(1, &(pool(2) + &guarded_spread(HOST, "nodeTaintsPolicy: Honor", 1)), "");
    settles_at(2, &(zones(2) + &guarded_spread(ZONE, "", 1)), "").expect(&["wait('max') == 0"]);
}

#[test]
fn a_spread_keeps_its_fewest_domains() {
    leaves_both_alone(&(zones(1) + &light_pair(&spread(ZONE, "minDomains: 2"))), "");
}

#[test]
fn a_spread_keeps_the_pods_of_a_zone_that_stays() {
    let tainted = group("other", 4, "zone: a, size: 1, minSize: 1, taints: [{key: other, effect: NoSchedule}]");
    let input = group("a", 4, "zone: a, size: 1") + &group("b", 4, "zone: b, size: 1, minSize: 1") + &tainted;
    settles_at(3, &(input + &light_pair(&spread(ZONE, ""))), "").expect(&["count('evict') == 0"]);
}

#[test]
fn selectors_and_host_ports_hold_for_moved_pods() {
    let tied = |zone| deployment_with(zone, 1, "requests: {cpu: 500m}", &on_group(zone));
    leaves_both_alone(&(zones(1) + &tied("a") + &tied("b")), "");
    let listening = light_pair("").replace("image: app", "image: app, ports: [{containerPort: 80, hostPort: 80}]");
    leaves_both_alone(&(pool(2) + &listening), "");
}

#[test]
fn volumes_keep_a_node_in_each_of_their_zones() {
    let disk = "accessModes: [ReadWriteOnce]";
    let database = |zone: &str| {
        let term = format!("matchExpressions: [{{key: {ZONE}, operator: In, values: [{zone}]}}]");
        let volume = format!(
            "{disk}, capacity: {{storage: 1Gi}}, csi: {{driver: disk, volumeHandle: {zone}}}, \
             nodeAffinity: {{required: {{nodeSelectorTerms: [{{{term}}}]}}}}"
        );
        let claim = format!("{disk}, volumeName: {zone}, resources: {{requests: {{storage: 1Gi}}}}");
        let mount = format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {zone}}}}}]");
        object("v1", "PersistentVolume", zone, &volume)
            + &object("v1", "PersistentVolumeClaim", zone, &claim)
            + &deployment_with(zone, 1, "requests: {cpu: 500m}", &mount)
    };
    settles_at(2, &(zones(2) + &database("a") + &database("b")), "")
        .expect(&["[nodes('a'), nodes('b')] == [1, 1]", "count('evict') == 0"]);
}

#[test]
fn pods_find_the_one_other_node_of_their_team_among_many_that_could_go() {
    let team = |team: u32| {
        let (name, label) = (format!("team-{team}"), format!("{{team: t{team}}}"));
        group(&name, 4, &format!("size: 2, labels: {label}"))
            + &deployment_with(&name, 2, "requests: {cpu: 500m}", &format!("nodeSelector: {label}"))
    };
    settles_at(20, &(0..20).map(team).collect::<String>(), "").expect(&["count('evict') == 20"]);
}
