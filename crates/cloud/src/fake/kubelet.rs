//! The writes that a kubelet would make for its node and its pods.

use plimsoll_api::{Client, Error, Patch, Resource, Watched};
use plimsoll_model::well_known::HOSTNAME;
use plimsoll_model::{Key, Kind, Name, Node, NodeTemplate, Time};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::fleet::provider_id;
use crate::now;

const LEASE_NAMESPACE: &str = "kube-node-lease";
const LEASE_SECONDS: u32 = 40;

pub async fn register(client: &Client, group: &str, name: &str, template: &NodeTemplate) -> Result<(), Error> {
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": template.labels.with(HOSTNAME, name)},
        "spec": {"providerID": provider_id(group, name), "taints": template.taints},
        "status": {"capacity": template.capacity, "allocatable": template.allocatable, "conditions": healthy()},
    });
    client.create(Kind::Node.into(), "", &node).await.map(|IgnoredAny| ())
}

pub async fn deregister(client: &Client, node: &Node) -> Result<(), Error> {
    let options = json!({"preconditions": {"uid": node.uid}});
    client.delete(Kind::Node.into(), &Key::cluster(node.name.clone()), &options).await
}

/// Renews the node's lease, and makes it ready again if it was given up while no replica was running.
pub async fn heartbeat(client: &Client, node: &Node) -> Result<(), Error> {
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {
            "name": node.name,
            "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}],
        },
        "spec": {
            "holderIdentity": node.name,
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": format!("{:.6}", jiff::Timestamp::now()),
        },
    });
    let IgnoredAny =
        client.patch(Resource::LEASES, &Key::new(LEASE_NAMESPACE, node.name.clone()), Patch::Apply, &lease).await?;
    if node.ready {
        return Ok(());
    }
    patch_status(client, Kind::Node, &Key::cluster(node.name.clone()), &node.uid, json!({"conditions": healthy()}))
        .await
}

fn healthy() -> Value {
    let now = now().whole_seconds();
    let states = [("Ready", "True"), ("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False")];
    let condition = |(kind, status)| {
        json!({
            "type": kind, "status": status, "reason": "FakeKubelet", "message": "Plimsoll plays this node's kubelet",
            "lastHeartbeatTime": now, "lastTransitionTime": now,
        })
    };
    states.into_iter().map(condition).collect()
}

/// The uid keeps the patch from landing on a later object of the same name.
async fn patch_status(client: &Client, kind: Kind, key: &Key, uid: &Name, status: Value) -> Result<(), Error> {
    let patch = json!({"metadata": {"uid": uid}, "status": status});
    client.patch(Resource::from(kind).status(), key, Patch::Strategic, &patch).await.map(|IgnoredAny| ())
}

/// A pod as its kubelet sees it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BoundPod {
    metadata: PodMeta,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodMeta {
    namespace: Name,
    name: Name,
    uid: Name,
    deletion_timestamp: Option<Time>,
    deletion_grace_period_seconds: i64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: Name,
    containers: Vec<Container>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: Name,
    image: Name,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: Name,
    conditions: Vec<PodCondition>,
}

#[derive(Clone, Deserialize)]
struct PodCondition {
    #[serde(rename = "type")]
    kind: Name,
    status: Name,
}

impl Watched for BoundPod {
    fn decode(_: Kind, object: &RawValue) -> serde_json::Result<Self> {
        Self::deserialize(object)
    }

    fn key(&self) -> Key {
        Key::new(self.metadata.namespace.clone(), self.metadata.name.clone())
    }
}

impl BoundPod {
    pub fn node(&self) -> &Name {
        &self.spec.node_name
    }

    pub fn needs_tending(&self) -> bool {
        if self.metadata.deletion_timestamp.is_some() {
            // With no grace period left, it waits only for its finalizers.
            return self.metadata.deletion_grace_period_seconds > 0 || !self.is_finished();
        }
        !self.is_finished() && !self.status.conditions.iter().any(|c| c.kind == "Ready" && c.status == "True")
    }

    pub async fn tend(&self, client: &Client) -> Result<(), Error> {
        let (key, uid) = (self.key(), &self.metadata.uid);
        if self.metadata.deletion_timestamp.is_none() {
            return patch_status(client, Kind::Pod, &key, uid, self.running()).await;
        }
        // A Job holds on to its pod until the pod has ended.
        if !self.is_finished() {
            patch_status(client, Kind::Pod, &key, uid, json!({"phase": "Failed"})).await?;
        }
        client.delete(Kind::Pod.into(), &key, &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})).await
    }

    fn is_finished(&self) -> bool {
        self.status.phase == "Succeeded" || self.status.phase == "Failed"
    }

    fn running(&self) -> Value {
        let now = now().whole_seconds();
        let conditions = ["Initialized", "ContainersReady", "Ready"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
        let containers = self.spec.containers.iter().map(|Container { name, image }| {
            json!({
                "name": name, "image": image, "imageID": "", "ready": true, "started": true, "restartCount": 0,
                "state": {"running": {"startedAt": now}},
            })
        });
        let containers: Value = containers.collect();
        json!({"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers})
    }
}
