//! Behaviour that shows when one input is run in several ways.

use crate::command::simulate;
use crate::manifests::{annotated, at, deployment, deployment_with, group, group_with_spec, object, quota};
use crate::vocabulary::Simulation;

fn run(input: &str, args: &str) -> Simulation {
    Simulation::new(input, &format!("--for 5m {args}"))
}

#[test]
fn each_cluster_wide_limit_binds_and_counts_the_nodes_already_there() {
    let input = group("pool", 4, "size: 1") + &deployment("web", 6, "3");
    run(&input, "--max-nodes-total 0").expect(&["nodes() == 6"]);
    for (flag, reason) in [
        ("--max-nodes-total 3", "max total nodes in cluster reached"),
        ("--cores-total 0:15", r#"exceeded quota: "cluster-wide", resources: cpu"#),
        ("--memory-total 0:48", r#"exceeded quota: "cluster-wide", resources: memory"#),
    ] {
        run(&input, flag).expect(&["peak() == 3", "pending() == 3", &format!("said('{reason}')")]);
    }
}

#[test]
fn a_gpu_total_binds_only_its_own_type() {
    let training = |app, gpu| {
        let selector = format!("nodeSelector: {{cloud.google.com/gke-accelerator: {gpu}}}");
        deployment_with(app, 3, "limits: {nvidia.com/gpu: 1}", &selector)
    };
    let groups =
        group_with_spec("l4", "machineType: g2-standard-4") + &group_with_spec("a100", "machineType: a2-highgpu-1g");
    let input = groups + &training("small", "nvidia-l4") + &training("large", "nvidia-tesla-a100");
    run(&input, "--gpu-total nvidia-l4:0:2").expect(&[
        "[nodes('l4'), nodes('a100')] == [2, 3]",
        r#"said('exceeded quota: "cluster-wide", resources: nvidia-l4')"#,
    ]);
}

#[test]
fn balancing_evens_out_similar_groups_and_leaves_out_the_rest() {
    let similar = group("a", 4, "price: 0.2, zone: a, size: 2") + &group("b", 4, "price: 0.2, zone: b");
    let input = similar + &group("c", 4, "price: 0.2, zone: c, labels: {rack: r7}") + &deployment("web", 6, "3");
    run(&input, "--balance-similar-node-groups --balancing-ignore-label rack")
        .expect(&["[nodes(z) for z in 'abc'] == [2, 2, 2]"]);
    let unlike = input.replace("price: 0.2, zone: c", "price: 0.21, zone: c");
    run(&unlike, "--balance-similar-node-groups").expect(&["[nodes(z) for z in 'abc'] == [3, 3, 0]"]);
}

#[test]
fn groups_grow_to_their_minimum_only_when_asked() {
    let input = group("pool", 4, "minSize: 3, size: 1");
    run(&input, "").expect(&["nodes() == 1"]);
    run(&input, "--enforce-node-group-min-size").expect(&["count('create') == 2", "nodes() == 3"]);
}

#[test]
fn restarts_during_the_cold_start_buy_nothing_more() {
    let input = group("pool", 4, "") + &deployment("web", 5, "3");
    for every in ["1s", "20s", "89s", "90s"] {
        run(&input, &format!("--restart-every {every}")).expect(&["count('create') == 5", "wait('max') <= 92"]);
    }
}

#[test]
fn an_audit_only_quota_reports_what_it_would_block() {
    let input = |mode| {
        let quota = annotated(&quota("nodes: 2"), &format!("plimsoll.dev/enforcement: {mode}"));
        group("pool", 4, "") + &quota + &deployment("web", 5, "3")
    };
    run(&input("enforce"), "").expect(&["peak() == 2", "not said('Audit only')"]);
    run(&input("audit"), "").expect(&[
        "pending() == 0",
        "said('Audit only: this quota would have limited the scale-up of group pool, which leaves 5 of 2 nodes')",
        "status('CapacityQuota', 'fleet')['summary']['enforcement'] == 'audit'",
        "condition('CapacityQuota', 'fleet', 'Exhausted') == 'True'",
    ]);
}

#[test]
fn quota_status_moves_machines_from_on_order_to_used() {
    let input = group("pool", 4, "") + &quota("cpu: 20") + &deployment("web", 3, "3");
    let figures = "[status('CapacityQuota', 'fleet')[s]['resources']['cpu'] for s in ('used', 'onOrder', 'remaining')]";
    Simulation::new(&input, "--for 1m").expect(&[&format!("{figures} == ['0', '12', '8']")]);
    Simulation::new(&input, "--for 2m").expect(&[&format!("{figures} == ['12', '0', '8']")]);
}

#[test]
fn the_same_input_and_seed_give_the_same_output() {
    let groups = group("a", 4, "price: 0.2, zone: a, stock: 3") + &group("b", 8, "price: 0.41, zone: b");
    let ramp = annotated(&deployment("web", 40, "700m"), "plimsoll.dev/pods-per-second: '0.5'");
    let input = groups + &quota("cpu: 40") + &ramp + &deployment("batch", 9, "1900m");
    let output = |format, seed| {
        let args = format!("--for 10m --cold-start 30s..120s --restart-every 70s -o {format} --seed {seed}");
        simulate(&input, &args).success()
    };
    for format in ["json", "text"] {
        assert_eq!(output(format, 1), output(format, 1));
    }
    assert_ne!(output("json", 1), output("json", 2));
}

#[test]
fn the_report_tells_what_was_bought_and_why_pods_wait() {
    let input = group("pool", 4, "price: 0.5") + &quota("cpu: 10") + &deployment("web", 3, "3");
    let report = simulate(input, "--for 1h").success();
    let lines: Vec<_> = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "After 1h: 2 nodes, 2 pods running, 1 waiting",
        "Cost: $1.00 in all, $1.00 an hour at the end",
        "0s bought 2 nodes pool",
        "fleet cpu=8/10 cpu=0 cpu=2 What is left is too little for a node that waiting pods need",
        r#"Pod didn't trigger scale-up: 1 exceeded quota: "CapacityQuota/fleet", resources: cpu"#,
        "- pool: CapacityQuota/fleet has 8 of 10 cpu taken, needs 4 more",
    ] {
        assert!(lines.iter().any(|line| line == expected), "no {expected:?} in:\n{report}");
    }
}

/// 1,200 classes on 1,000 offers are planned in two parts.
#[test]
fn very_many_unlike_pods_and_groups_are_packed_as_tightly() {
    let groups = (0..1000).map(|index| group(&format!("pool-{index}"), 64, ""));
    let apps = (0..1200).map(|index| deployment(&format!("app-{index}"), 1, &format!("{}m", 400 + index)));
    let input: String = groups.chain(apps).collect();
    Simulation::new(&input, "--for 5m").expect(&["pending() == 0", "count('create') >= 19", "count('create') <= 21"]);
}

#[test]
fn a_waiting_pod_is_told_of_its_own_group_and_of_how_many_lack_its_label() {
    let team = |team: u32| {
        let (name, label) = (format!("team-{team}"), format!("{{os: linux, team: t{team}}}"));
        group(&name, 4, &format!("maxSize: 1, labels: {label}"))
            + &deployment_with(&name, 1 + team % 2, "requests: {cpu: 3}", &format!("nodeSelector: {label}"))
    };
    run(&(0..6).map(team).collect::<String>(), "").expect(&[
        "[nodes(), pending()] == [6, 3]",
        "said(\"1 max node group size reached, 5 node(s) didn't match Pod's node affinity/selector\")",
    ]);
}

#[test]
fn each_static_volume_serves_one_claim_and_a_new_one_lets_another_pod_in() {
    let disk = "storageClassName: local, accessModes: [ReadWriteOnce]";
    let volume = |name: &str| {
        object("v1", "PersistentVolume", name, &format!("{disk}, capacity: {{storage: 1Gi}}"))
            + "status: {phase: Available}\n"
    };
    let database = |name: &str| {
        let mount = format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {name}}}}}]");
        object("v1", "PersistentVolumeClaim", name, &format!("{disk}, resources: {{requests: {{storage: 1Gi}}}}"))
            + &deployment_with(name, 1, "requests: {cpu: 1}", &mount)
    };
    let class = "---\napiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: local}\n\
                 provisioner: kubernetes.io/no-provisioner\nvolumeBindingMode: WaitForFirstConsumer\n";
    let input = group("pool", 8, "size: 1")
        + class
        + &volume("one")
        + &volume("two")
        + &["a", "b", "c", "d"].map(database).concat();
    run(&input, "").expect(&["pending() == 2", "nodes() == 1"]);
    run(&(input + &at("2m", &volume("three"))), "").expect(&["pending() == 1", "nodes() == 1"]);
}
