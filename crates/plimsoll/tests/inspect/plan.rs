use serde_json::{Value, json};

use crate::command::{Folder, simulate};
use crate::dumps::*;
use crate::manifests::{annotated, deployment, group};

fn plan(items: &[Value]) -> Value {
    parsed(on(items, "plan -o json"))
}

#[test]
fn waiting_pods_get_nodes_at_the_catalogs_price() {
    let plan = plan(&crowded());
    let purchase = json!({"group": "main", "nodes": 2, "sizeAfter": 4, "units": {}, "createsGroup": false, "usdPerHour": 0.134023, "pods": {"Deployment default/web": 2}});
    assert_eq!((&plan["buy"], &plan["remove"], &plan["at"]), (&json!([purchase]), &json!([]), &json!(TAKEN_AT)));
    let text = on(&crowded(), "plan").success();
    assert_says(&text, &["would buy 2 nodes, remove 0", "$0.27 -> $0.54 an hour (+$0.27)", "2 main 2 -> 4 $0.1340"]);
}

#[test]
fn an_unneeded_node_goes_when_its_time_is_up_though_the_dump_has_no_controllers() {
    let text = on(&roomy(), "plan").success();
    assert_says(&text, &["b main 1 $0.1340 in 10m", "(-$0.13)", "The dump lacks 2 controllers", "taken without -A"]);
    assert_says(&on(&roomy(), "plan --scale-down-unneeded-time=3m").success(), &["in 3m"]);

    // Another autoscaler marked it four minutes before the dump.
    let mut marked = roomy();
    let taint =
        json!({"key": "DeletionCandidateOfClusterAutoscaler", "value": "1772366160", "effect": "PreferNoSchedule"});
    marked[1]["spec"] = json!({"taints": [taint]});
    assert_eq!(plan(&marked)["remove"][0]["at"], "2026-03-01T12:06:00Z");
}

#[test]
fn a_node_that_a_waiting_pod_needs_is_not_removed() {
    let plan = plan(&[node("a"), pod("web", "1", "1", "")]);
    assert_eq!([&plan["buy"], &plan["remove"], &plan["waiting"]], [&json!([]); 3]);
    assert_eq!(plan["stay"], json!([{"nodes": ["a"], "reason": "waiting pods need it"}]));
}

#[test]
fn groups_are_inferred_from_each_platforms_labels() {
    let machine_set = json!({"cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": "md-0"});
    let karpenter = |machine, capacity| json!({"karpenter.sh/nodepool": "any", TYPE: machine, "karpenter.sh/capacity-type": capacity});
    let plan = plan(&[
        node_with("aks", json!({"kubernetes.azure.com/agentpool": "user", TYPE: "Standard_D4s_v5"})),
        with(node_with("capi", json!({})), "/metadata", "annotations", machine_set),
        node_with("eks", json!({"eks.amazonaws.com/nodegroup": "workers", TYPE: "m5.xlarge"})),
        node_with("gke-1", json!({POOL: "main", TYPE: "e2-standard-4", ZONE: "east-a"})),
        node_with("gke-2", json!({POOL: "main", TYPE: "e2-standard-4", ZONE: "east-b"})),
        node_with("gke-3", json!({POOL: "cheap", TYPE: "e2-standard-4", "cloud.google.com/gke-spot": "true"})),
        node_with("karpenter-1", karpenter("c5.xlarge", "spot")),
        node_with("karpenter-2", karpenter("m5.xlarge", "on-demand")),
        node_with("ours", json!({"plimsoll.dev/node-group": "pool"})),
        node_with("stranger", json!({})),
    ]);
    let groups = [
        "user",
        "md-0",
        "workers",
        "main/east-a",
        "main/east-b",
        "cheap",
        "any/c5.xlarge/spot",
        "any/m5.xlarge",
        "pool",
    ];
    assert_eq!(each(&plan["remove"], "group"), json!(groups));
    let prices = each(&plan["remove"], "usdPerHour");
    assert!(prices[2].is_null() && prices[5].as_f64().unwrap() < prices[4].as_f64().unwrap(), "{prices}");
    assert_eq!((&plan["cost"]["unpricedChanges"], &plan["stay"][0]["nodes"]), (&json!(6), &json!(["stranger"])));
}

#[test]
fn an_unknown_price_is_not_taken_for_zero() {
    let text = on(&[node_with("a", json!({POOL: "main", TYPE: "m5.xlarge"}))], "plan").success();
    assert_says(&text, &["Cost: unknown", "a main 0 unknown in 10m", "The dump has no pods"]);
}

#[test]
fn new_nodes_leave_room_for_daemon_sets_that_the_dump_lacks() {
    let waiting = ["2", "3"].map(|suffix| pod("web", suffix, "2", ""));
    let items = [&[node("a"), pod("web", "1", "3", "a")], &waiting[..]].concat();
    assert_eq!(plan(&items)["buy"][0]["nodes"], 1);
    assert_eq!(plan(&[items, vec![daemon_pod("a", "500m")]].concat())["buy"][0]["nodes"], 2);
}

#[test]
fn a_pod_whose_volume_the_dump_lacks_stays_in_its_zone() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    for (zone, removed) in [("east", json!(["b"])), ("west", json!([]))] {
        let mut items = roomy();
        items[0]["metadata"]["labels"][ZONE] = "east".into();
        items[1]["metadata"]["labels"][ZONE] = zone.into();
        items[3]["spec"]["volumes"] = volumes.clone();
        assert_eq!(each(&plan(&items)["remove"], "node"), removed);
    }
}

#[test]
fn a_dump_may_be_yaml_a_folder_or_standard_input() {
    let (items, expected) = (crowded(), on(&crowded(), "plan").success());
    let yaml = |items: &[Value]| {
        serde_saphyr::to_string(&json!({"apiVersion": "v1", "items": items, "kind": "List"})).unwrap()
    };
    let files = folder(&items).and("parts/nodes.yaml", yaml(&items[..2])).and("parts/pods.yml", yaml(&items[2..]));
    assert_eq!(files.run("plan --dump parts").success(), expected);
    assert_eq!(files.run("plan --dump parts/pods.yml --dump parts/nodes.yaml").success(), expected);
    assert_eq!(files.pipe("dump.json", "plan --dump -").success(), expected);
}

#[test]
fn a_kind_that_is_passed_over_is_named() {
    let misspelt = with(node("b"), "", "kind", "Nodes".into());
    assert_says(&on(&[node("a"), misspelt], "plan").success(), &["1 node,", "taken to have no bearing: Nodes."]);
}

#[test]
fn what_is_not_a_dump_is_refused() {
    let refused = |text: &str, message| Folder::with("dump", text).run("plan --dump dump").assert_refused(message);
    refused("", "the dump has no nodes or pods");
    refused("NAME   READY\nweb-1  1/1\n", "plain text, expected what `kubectl get -o yaml`");
    refused(r#"{"items": [{"kind": "Pod""#, "dump:1: the dump is cut short");
    folder(&[]).run("plan --dump missing.json").assert_refused("missing.json");
    folder(&[]).run("plan --dump - -f -").assert_refused("standard input cannot be both");
    folder(&[]).run("plan --dump dump.json --context prod").assert_refused("cannot be used with");
}

#[test]
fn a_misspelt_kind_of_ours_in_a_dump_is_refused_and_a_strangers_kind_is_noted() {
    let with_one = |api_version: &str, kind: &str| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        on(&[crowded(), vec![object]].concat(), "plan")
    };
    for (api_version, kind, meant) in [
        ("autoscaling.x-k8s.io/v1beta1", "CapacityQuotas", "CapacityQuota"),
        ("autoscaling.x-k8s.io/v1beta1", "CapacityBufer", "CapacityBuffer"),
        ("plimsoll.dev/v1alpha1", "CloudQouta", "CloudQuota"),
        ("plimsoll.dev/v1alpha1", "Nodegroup", "NodeGroup"),
    ] {
        with_one(api_version, kind).assert_refused(&format!("no kind {kind:?}; did you mean {meant}?"));
    }
    for (api_version, kind) in [("autoscaling.x-k8s.io/v1", "ProvisioningRequest"), ("longhorn.io/v1beta2", "Node")] {
        assert_says(&with_one(api_version, kind).success(), &[&format!("taken to have no bearing: {kind}.")]);
    }
}

#[test]
fn a_simulation_reports_evictions_removals_and_why_nodes_stay() {
    let passing = annotated(&deployment("batch", 2, "2500m"), "plimsoll.dev/until: 5m");
    let report = simulate(group("pool", 4, "") + &passing + &deployment("web", 2, "1"), "--for 1h").success();
    assert_says(&report, &["evicted 1 pod", "removed 1 node", "STAYS BECAUSE 1 pool-"]);
}

#[test]
fn every_wave_of_a_large_purchase_is_in_the_plan() {
    let pods = |app, count, cpu| (0..count).map(move |index: u32| pod(app, &index.to_string(), cpu, ""));
    let items: Vec<_> = crowded().into_iter().chain(pods("a", 900, "100m")).chain(pods("b", 60, "1500m")).collect();
    let plan = plan(&items);
    let pods_served = plan["buy"][0]["pods"].as_object().unwrap().values().map(|count| count.as_u64().unwrap());
    // Twenty small pods fit on the nodes that are there.
    assert_eq!((pods_served.sum::<u64>(), &plan["waiting"]), (942, &json!([])));
}
