//! The `clusterapi` provider on a real API server, under the rules in `deploy/`.

mod management;

use std::sync::Arc;
use std::time::Duration;

use plimsoll_api::Client;
use plimsoll_cloud::clusterapi::ClusterApi;
use plimsoll_cloud::{CloudSettings, Failure, Provider};
use plimsoll_model::{CloudErrorKind, Effect, Labels, MachineRef, MachineState, Name, OrderOutcome, Taint};
use plimsoll_testbed::{Proxy, cluster_api_group as group, wait_for};
use serde_json::{Value, json};

use self::management::{Management, machine, set_of};
use crate::conformance::Stage;
use crate::{assert_refused, environment, gist, group_names, listed, machines, refs};

const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

fn annotated(mut object: Value, annotations: &[(&str, &str)]) -> Value {
    annotations.iter().for_each(|(key, value)| {
        object["metadata"]["annotations"][key.replace("C/", &format!("{CAPACITY}/"))] = json!(value);
    });
    object
}

/// One test, as a control plane takes seconds to start.
#[tokio::test(flavor = "multi_thread")]
async fn conforms_and_handles_each_kind_of_group() {
    let management = &Management::start();
    let workers = annotated(
        group("MachineDeployment", "workers", 0),
        &[("C/labels", "team=shop"), ("C/taints", "team=shop:NoSchedule")],
    );
    management.apply([workers, set_of("workers", "workers", 0)]);
    let cloud = &management.open(&CloudSettings::default()).await;
    let [group, absent] = ["workers", "absent"].map(|name| format!("MachineDeployment/default/{name}").into());
    Stage { cloud, group, absent, suspends: false, recipe: None, settle: &|| management.reconcile("workers") }
        .check()
        .await;

    only_annotated_groups_that_match_are_ours(management).await;
    a_template_comes_from_the_infrastructure_and_the_annotations(management, cloud).await;
    machines_show_how_far_they_have_come(management, cloud).await;
    nothing_shrinks_where_another_machine_might_go(management, cloud).await;
    a_machine_whose_node_is_not_seen_goes_only_if_it_has_none(management, cloud).await;
    an_order_never_overwrites_another_writer(management).await;
    a_role_without_pools_leaves_only_them_out(management, cloud).await;
}

async fn only_annotated_groups_that_match_are_ours(management: &Management) {
    let max = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
    let mut others = [("bank", "default"), ("far", "kube-public")].map(|(name, namespace)| {
        let mut set = group("MachineSet", name, 0);
        (set["metadata"]["namespace"], set["metadata"]["labels"]) = (json!(namespace), json!({"own": name}));
        set
    });
    others[0]["spec"]["clusterName"] = json!("bank");
    let not_groups = [("typo", max, "many"), ("zero", max, "0"), ("paused", "cluster.x-k8s.io/paused", "")];
    management.apply(
        not_groups
            .map(|(name, key, value)| annotated(group("MachineSet", name, 0), &[(key, value)]))
            .into_iter()
            .chain(others),
    );
    let (workers, bank, far) =
        ("MachineDeployment/default/workers", "MachineSet/default/bank", "MachineSet/kube-public/far");
    for (rules, expected) in [
        (&[][..], &[workers, bank, far][..]),
        (&["clusterapi:clusterName=shop"], &[workers, far]),
        (
            &["clusterapi:namespace=default,clusterName=shop", "clusterapi:namespace=kube-public,own=far"],
            &[workers, far],
        ),
        (&["clusterapi:own=bank"], &[bank]),
    ] {
        let discovery = rules.iter().map(|rule| rule.to_string()).collect();
        let cloud = management
            .open(&CloudSettings {
                discovery,
                environment: environment(&[("CAPI_VERSION", "v1beta1")]),
                ..CloudSettings::default()
            })
            .await;
        assert_eq!(group_names(&cloud).await, expected);
        assert_eq!(cloud.size(&bank.into()).await.is_ok(), expected.contains(&bank));
        assert_eq!(gist(cloud.order(&"MachineSet/default/workers".into(), 1).await).0, "refused");
    }
}

async fn a_template_comes_from_the_infrastructure_and_the_annotations(management: &Management, cloud: &ClusterApi) {
    let infrastructure = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "TestMachineTemplate",
        "metadata": {"name": "large"},
        "status": {"capacity": {"cpu": "8", "memory": "32Gi"}, "nodeInfo": {"architecture": "arm64"}},
    });
    let annotations = [
        ("C/gpu-type", "nvidia.com/gpu"),
        ("C/gpu-count", "2"),
        ("C/maxPods", "60"),
        ("C/taints", "a=new:NoSchedule,nonsense"),
        ("cluster.x-k8s.io/autoscaling-options-scaledownunneededtime", "20m"),
        ("plimsoll.dev/price", "1.5"),
    ];
    let mut set = annotated(group("MachineSet", "gpu", 0), &annotations);
    set["metadata"]["annotations"].as_object_mut().unwrap().remove(&format!("{CAPACITY}/memory"));
    let mut bare = set.clone();
    bare["metadata"]["name"] = json!("bare");
    set["spec"]["template"] = json!({
        "metadata": {"labels": {"node-role.kubernetes.io/gpu": "", "stays-on": "machine"}},
        "spec": {
            "infrastructureRef": {
                "apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "TestMachineTemplate", "name": "large",
            },
            "taints": [{"key": "a", "value": "old", "effect": "NoSchedule"}, {"key": "b", "effect": "NoExecute"}],
        },
    });
    management.apply([infrastructure, set, bare]);
    assert_eq!(listed(cloud, "MachineSet/default/bare").await.unwrap().template, None);
    let group = listed(cloud, "MachineSet/default/gpu").await.unwrap();
    assert_eq!((group.price, group.options.unneeded_time), (Some(1.5), Some(Duration::from_mins(20))));
    let node = group.template.unwrap();
    assert_eq!(
        (node.capacity.cpu, node.capacity.memory, node.capacity.gpus(), node.capacity.pods),
        (4000, 32 << 30, 2, 60)
    );
    let labels = [("kubernetes.io/arch", "arm64"), ("kubernetes.io/os", "linux"), ("node-role.kubernetes.io/gpu", "")];
    assert_eq!(node.labels, Labels::from_iter(labels));
    assert_eq!(node.taints, [Taint::new("b", "", Effect::NoExecute), Taint::new("a", "new", Effect::NoSchedule)]);
}

async fn machines_show_how_far_they_have_come(management: &Management, cloud: &ClusterApi) {
    let failure = json!({"failureReason": "InsufficientResources", "failureMessage": "sold out"});
    let statuses = [("a", json!({})), ("b", failure.clone()), ("c", json!({"deprecated": {"v1beta1": failure}}))];
    let unborn = statuses.map(|(name, status)| {
        let mut machine = machine("MachineSet", "young", name);
        (machine["spec"], machine["status"]) = (json!({}), status);
        machine
    });
    management.apply(unborn.into_iter().chain([group("MachineSet", "young", 5)]));
    let young = &Name::from("MachineSet/default/young");
    let (ids, states) = machines(cloud, young).await;
    let is_stockout =
        |state: &_| matches!(state, MachineState::Failed(error) if error.kind == CloudErrorKind::Stockout);
    assert!(states[0] == MachineState::Creating && states[1..].iter().all(is_stockout), "{states:?}");
    assert_eq!(cloud.delete(young, &refs(&ids[1..])).await, Ok(()));
    assert_eq!(
        machines(cloud, young).await.1,
        [MachineState::Creating, MachineState::Deleting, MachineState::Deleting]
    );
    assert_refused(cloud.cancel(young, 3).await, "only 2 of the 3");
    assert_eq!((cloud.cancel(young, 2).await, cloud.size(young).await.unwrap().target), (Ok(()), 1));
}

async fn nothing_shrinks_where_another_machine_might_go(management: &Management, cloud: &ClusterApi) {
    let pool = |name: &str, kind| {
        let mut pool = group("MachinePool", name, 1);
        pool["spec"]["providerIDList"] = json!([format!("test://{name}")]);
        pool["spec"]["template"] = json!({"spec": {"infrastructureRef": {"kind": kind}}});
        pool
    };
    management.apply([
        pool("wilful", "AWSMachinePool"),
        pool("nameless", "AzureMachinePool"),
        pool("obedient", "AzureMachinePool"),
    ]);
    management.apply(["wilful", "obedient"].map(|name| machine("MachinePool", name, name)));
    management.apply([
        group("MachineDeployment", "rolling", 1),
        set_of("rolling", "old", 1),
        set_of("rolling", "new", 1),
        machine("MachineSet", "old", "rolling"),
    ]);
    let delete = async |group: &str| {
        let (group, id) = (Name::from(group), format!("test://{}", group.rsplit('/').next().unwrap()));
        let (floor, outcome) =
            (listed(cloud, &group).await.unwrap().min_size, cloud.delete(&group, &refs(&[id.into()])).await);
        (floor, outcome, machines(cloud, &group).await.1, cloud.size(&group).await.unwrap().target)
    };
    for (group, floor, words) in [
        ("MachinePool/default/wilful", 1, "may choose which machine goes"),
        ("MachinePool/default/nameless", 0, "no Machine objects"),
        ("MachineDeployment/default/rolling", 1, "during its rollout"),
    ] {
        let (min_size, outcome, states, target) = delete(group).await;
        assert_refused(outcome, words);
        assert_eq!((min_size, states, target), (floor, vec![MachineState::Running], 1));
    }
    assert_eq!(delete("MachinePool/default/obedient").await, (0, Ok(()), vec![MachineState::Deleting], 0));
    let marked = management.plane.get_json(&["machine", "obedient"]);
    assert!(marked["metadata"]["annotations"]["cluster.x-k8s.io/delete-machine"].is_string());
}

async fn a_machine_whose_node_is_not_seen_goes_only_if_it_has_none(management: &Management, cloud: &ClusterApi) {
    let [busy, mut lost] = ["busy", "lost"].map(|name| machine("MachineSet", "foreign", name));
    lost["status"]["conditions"] = json!([{"type": "NodeHealthy", "status": "False", "reason": "NodeDeleted"}]);
    management.apply([busy, lost, group("MachineSet", "foreign", 2)]);
    let foreign = &Name::from("MachineSet/default/foreign");
    let unseen = ["test://busy", "test://lost"].map(|id| MachineRef { id: id.into(), node: None });
    assert_refused(cloud.delete(foreign, &unseen[..1]).await, "has a Node that is not seen here");
    assert!(matches!(cloud.delete(foreign, &unseen).await, Err(Failure::Unknown(_))));
    assert_eq!(machines(cloud, foreign).await.1, [MachineState::Running, MachineState::Deleting]);
    assert_eq!(cloud.size(foreign).await.unwrap().target, 1);
}

async fn an_order_never_overwrites_another_writer(management: &Management) {
    let proxy = Proxy::start(&management.kubeconfig);
    let cloud = Arc::new(
        ClusterApi::new(Client::connect(Some(proxy.kubeconfig())).await.unwrap(), &CloudSettings::default()).unwrap(),
    );
    let order = || {
        let cloud = Arc::clone(&cloud);
        tokio::spawn(async move { cloud.order(&"MachineDeployment/default/workers".into(), 1).await })
    };
    let replicas = || management.plane.get_json(&["machinedeployment", "workers"])["spec"]["replicas"].take();
    let (gate, raced) = (proxy.hold_requests(&["PATCH", "/scale"]), order());
    gate.wait_for_call();
    management.plane.kubectl(&["scale", "machinedeployment", "workers", "--replicas=2"]);
    drop(gate);
    assert_eq!((raced.await.unwrap(), replicas()), (OrderOutcome::Accepted, json!(3)));

    let (gate, lost) = (proxy.hold_answers(&["PATCH", "/scale"]), order());
    gate.wait_for_call();
    assert_eq!((gist(lost.await.unwrap()).0, replicas()), ("unknown", json!(4)));
}

async fn a_role_without_pools_leaves_only_them_out(management: &Management, cloud: &ClusterApi) {
    let forbid = |last: usize, plural| {
        let patch = json!([{"op": "remove", "path": format!("/rules/0/resources/{last}")}]).to_string();
        management.plane.kubectl(&["patch", "clusterrole", "plimsoll-clusterapi", "--type=json", "--patch", &patch]);
        let may_list = ["auth", "can-i", "list", plural, "--as=system:serviceaccount:kube-system:plimsoll"];
        wait_for("the narrower role", || management.plane.try_kubectl(&may_list, "").is_err());
    };
    let (pools, others): (Vec<_>, Vec<_>) =
        group_names(cloud).await.into_iter().partition(|name| name.starts_with("MachinePool/"));
    forbid(2, "machinepools");
    assert_eq!(group_names(cloud).await, others);
    let sizes = cloud.sizes(vec![pools[0].clone(), others[0].clone()]).await;
    assert!(sizes[0].1.is_err() && sizes[1].1.is_ok(), "{sizes:?}");
    forbid(1, "machinesets");
    assert!(cloud.groups().await.is_err());
}
