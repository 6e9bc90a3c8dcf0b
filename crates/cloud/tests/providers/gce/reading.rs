use plimsoll_cloud::Provider;
use plimsoll_model::well_known::{INSTANCE_TYPE, SPOT};
use plimsoll_model::{CloudErrorKind, Draw, MachineState, OrderOutcome, Power, Resources, SuspendBar};
use serde_json::json;

use super::compute::{Mishap, error, new_vm};
use super::{Project, WORKERS, ZONE, properties};
use crate::{assert_labelled, group_names, listed, machines};

#[tokio::test]
async fn a_template_gives_the_node_its_price_and_what_it_draws() {
    let project = Project::start().await;
    let mut gpu = properties();
    (gpu["machineType"], gpu["scheduling"]) = (json!("n1-standard-8"), json!({"provisioningModel": "SPOT"}));
    gpu["guestAccelerators"] = json!([{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 2}]);
    gpu["disks"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "SCRATCH", "initializeParams": {"diskType": "local-ssd"}}));
    gpu["metadata"] = json!({"items": [{"key": "startup-script", "value": "kubelet --node-labels=a=b --max-pods=32"}]});
    project.compute().add_group(ZONE, "shop-gpu", gpu);
    let [gpu, workers] = project.open().await.groups().await.unwrap().try_into().unwrap();

    assert_eq!((workers.price, workers.suspend_bar), (Some(0.194236), None));
    assert_eq!(workers.draw, Draw { cpu: 4000, memory: 16 << 30, disk: 0, ssd: 50 << 30, addresses: 0 });
    assert_eq!((workers.options.unneeded_time.unwrap().as_secs(), workers.options.unready_time), (3600, None));
    let node = workers.template.unwrap();
    assert_labelled(
        &node.labels,
        &[("cni", "ready"), ("topology.kubernetes.io/region", "us-central1"), ("topology.gke.io/zone", ZONE)],
    );
    assert_eq!((node.allocatable.cpu, node.allocatable.get("example.com/dongle")), (3920, 2));
    assert_eq!(node.capacity.memory - node.allocatable.memory, (1024 + 100) << 20);

    assert_eq!((gpu.price, gpu.suspend_bar), (Some(0.13402 + 0.22), Some(SuspendBar::LocalSsd)));
    let node = gpu.template.unwrap();
    assert_labelled(
        &node.labels,
        &[("a", "b"), ("cloud.google.com/gke-spot", "true"), ("cloud.google.com/gke-accelerator", "nvidia-tesla-t4")],
    );
    assert_eq!((node.capacity.gpus(), node.capacity.pods), (2, 32));
}

#[tokio::test]
async fn groups_are_found_across_pages_and_zones_and_trouble_stays_where_it_is() {
    let project = Project::start().await;
    for (zone, name) in [(ZONE, "db-1"), (ZONE, "db-2"), (ZONE, "shop-broken"), ("us-central1-b", "shop-far")] {
        project.compute().add_group(zone, name, properties());
    }
    project.compute().templates.remove("shop-broken");
    let (cloud, all) = (project.open().await, ["us-central1-a/shop-broken", &WORKERS, "us-central1-b/shop-far"]);
    assert_eq!(group_names(&cloud).await, all);
    assert_eq!(listed(&cloud, all[0]).await.unwrap().template, None);
    project.compute().mishaps.push(("Managers.list", Mishap::Answer(error(503, "backendError"))));
    assert_eq!(group_names(&cloud).await, all);

    let strangers = ["us-central1-a/db-1", "us-central1-c/shop-far", "us-central1-a/../../global"].map(Into::into);
    for (group, size) in cloud.sizes(strangers.into()).await {
        assert!(size.unwrap_err().message.contains("not one of this cluster's"));
        assert!(matches!(cloud.order(&group, 1).await, OrderOutcome::Refused { accepted: 0, .. }));
    }
    assert_eq!(project.calls("createInstances"), 0);
}

#[tokio::test]
async fn a_zone_that_has_always_refused_is_left_out_and_one_that_is_down_is_not() {
    let project = Project::start().await;
    project.compute().add_group("us-central1-b", "shop-far", properties());
    let first_listing = async |mishaps: &[(u16, &str)]| {
        let cloud = project.open().await;
        let mishap = |&(status, reason): &(u16, &str)| ("Managers.list", Mishap::Answer(error(status, reason)));
        project.compute().mishaps = mishaps.iter().map(mishap).collect();
        cloud.groups().await.map(|groups| groups.len()).ok()
    };
    assert_eq!(first_listing(&[]).await, Some(2));
    assert_eq!(first_listing(&[(403, "forbidden")]).await, Some(1));
    assert_eq!(first_listing(&[(403, "forbidden"); 2]).await, None);
    assert_eq!(first_listing(&[(503, "backendError")]).await, None);
}

#[tokio::test]
async fn a_vm_that_cannot_be_created_says_why() {
    let project = Project::start().await;
    let failing = |(name, code, status)| {
        let mut vm = new_vm(ZONE, name);
        (vm["lastAttempt"], vm["instanceStatus"]) =
            (json!({"errors": {"errors": [{"code": code, "message": "no"}]}}), json!(status));
        vm
    };
    let vms = [
        ("a", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "STOPPING"),
        ("b", "QUOTA_EXCEEDED", "STOPPING"),
        ("c", "IP_SPACE_EXHAUSTED", "STOPPING"),
        ("d", "QUOTA_EXCEEDED", "STAGING"),
    ];
    project.compute().group("shop-workers").1.extend(vms.map(failing));
    let (ids, states) = machines(&project.open().await, &WORKERS).await;
    assert_eq!(ids[0], "gce://shop/us-central1-a/a");
    let kind = |state| if let MachineState::Failed(error) = state { Some(error.kind) } else { None };
    let kinds = Vec::from_iter(states.into_iter().map(kind));
    assert_eq!(kinds, [Some(CloudErrorKind::Stockout), Some(CloudErrorKind::Quota), Some(CloudErrorKind::Other), None]);
}

#[tokio::test]
async fn a_provider_id_has_the_projects_id_even_if_the_flags_give_its_number() {
    let mut project = Project::start().await;
    project.settings.nodes =
        vec![format!("0:5:projects/1234/zones/{ZONE}/instanceGroups/shop-workers").parse().unwrap()];
    project.compute().group("shop-workers").1.push(new_vm(ZONE, "a"));
    assert_eq!(machines(&project.open().await, &WORKERS).await.0, ["gce://shop/us-central1-a/a"]);
}

#[tokio::test]
async fn quotas_lose_only_what_others_use() {
    let project = Project::start().await;
    let cloud = project.open().await;
    cloud.order(&WORKERS, 3).await;
    project.compute().settle();
    cloud.switch(&WORKERS, Power::Suspend, &machines(&cloud, &WORKERS).await.0[..1]).await.unwrap();
    project.compute().settle();
    assert_eq!(cloud.quotas().await, Ok(Vec::new()), "a region that comes without them stops nothing");

    let quotas = [
        ("N2_CPUS", 100, 8 + 30),
        ("CPUS", 24, 30),
        ("PREEMPTIBLE_CPUS", 64, 0),
        ("INSTANCES", 50, 3 + 7),
        ("SSD_TOTAL_GB", 500, 150),
        ("DISKS_TOTAL_GB", -1, 0),
        ("IN_USE_ADDRESSES", 8, 8),
    ];
    project.compute().quotas =
        Some(quotas.map(|(metric, limit, usage)| json!({"metric": metric, "limit": limit, "usage": usage})).into());
    let node = listed(&cloud, &WORKERS).await.unwrap().template.unwrap().labels;
    let spot = node.with("cloud.google.com/gke-spot", "true");
    let row = |quota: plimsoll_model::CloudQuota| {
        let limit = Resources::from(quota.limits).iter().map(|(_, amount)| amount).sum::<i64>();
        (quota.name.replace("us-central1/", ""), limit, [&node, &spot].map(|labels| quota.selector.matches(labels)))
    };
    let expected = [
        ("INSTANCES", 43, [true, true]),
        ("SSD_TOTAL_GB", 500 << 30, [true, true]),
        ("CPUS", 0, [false, false]),
        ("N2_CPUS", 70_000, [true, false]),
        ("PREEMPTIBLE_CPUS", 64_000, [false, true]),
    ];
    let rows = Vec::from_iter(project.open().await.quotas().await.unwrap().into_iter().map(row));
    assert_eq!(rows, expected.map(|(name, limit, selects)| (name.to_owned(), limit, selects)));
}

#[tokio::test]
async fn vms_that_are_being_created_or_suspended_are_not_taken_for_others() {
    let project = Project::start().await;
    let cloud = project.open().await;
    cloud.order(&WORKERS, 1).await;
    project.compute().settle();
    cloud.switch(&WORKERS, Power::Suspend, &machines(&cloud, &WORKERS).await.0).await.unwrap();
    cloud.order(&WORKERS, 2).await;
    project.compute().quotas = Some(json!([{"metric": "N2_CPUS", "limit": 20, "usage": 12}]));
    assert_eq!(Resources::from(cloud.quotas().await.unwrap().remove(0).limits).cpu, 20_000);
}

#[tokio::test]
async fn a_quota_does_not_hold_back_vms_that_need_none_of_it() {
    let project = Project::start().await;
    let spot = json!({"machineType": "n2-highcpu-8", "scheduling": {"provisioningModel": "SPOT"}});
    project.compute().add_group(ZONE, "shop-unlabelled", spot);
    let reserved = json!({"specificReservation": {"instanceProperties": {"machineType": "n2-standard-8"}}});
    project.compute().reservations = vec![reserved];
    let full =
        ["N2_CPUS", "A2_CPUS", "PREEMPTIBLE_CPUS"].map(|metric| json!({"metric": metric, "limit": 8, "usage": 8}));
    project.compute().quotas = Some(full.into());
    let cloud = project.open().await;
    let (rows, node) = (cloud.quotas().await.unwrap(), listed(&cloud, &WORKERS).await.unwrap().template.unwrap());
    let is_held = |(machine_type, spot)| {
        let labels = node.labels.with(INSTANCE_TYPE, machine_type).with(SPOT, spot);
        rows.iter().any(|row| row.selector.matches(&labels))
    };
    assert_eq!([("n2-standard-4", "false"), ("n2-standard-8", "true")].map(is_held), [true; 2]);
    let free =
        [("n2-standard-8", "false"), ("n2-highcpu-8", "false"), ("a2-highgpu-1g", "false"), ("a2-highgpu-1g", "true")];
    assert_eq!(free.map(is_held), [false; 4]);
}

#[tokio::test]
async fn an_idle_survey_makes_two_calls_for_each_zone_and_none_for_a_group() {
    let project = Project::start().await;
    project.compute().add_group(ZONE, "shop-more", properties());
    project.compute().quotas = Some(json!([]));
    let cloud = project.open().await;
    let survey = async || {
        project.compute().calls.clear();
        let _ = (cloud.menu().await.unwrap(), cloud.quotas().await.unwrap());
        assert!(
            cloud
                .sizes(group_names(&cloud).await)
                .await
                .iter()
                .all(|(_, size)| size.as_ref().unwrap().machines.len() == 5)
        );
        project.compute().calls.clone()
    };
    for group in group_names(&cloud).await {
        cloud.order(&group, 5).await;
    }
    project.compute().settle();
    survey().await;
    // No group is in the second zone, so no size is read there.
    assert_eq!(survey().await, ["instanceGroupManagers.list"; 3]);
}
