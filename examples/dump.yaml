# A small saved cluster, for `plimsoll plan --dump` and `plimsoll explain --dump`.
---
apiVersion: v1
kind: Node
metadata:
  name: main-a
  creationTimestamp: 2026-02-01T00:00:00Z
  labels: {cloud.google.com/gke-nodepool: main, node.kubernetes.io/instance-type: e2-standard-4}
status:
  capacity: {cpu: 4, memory: 16Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastHeartbeatTime: 2026-03-01T12:00:00Z}]
---
apiVersion: v1
kind: Node
metadata:
  name: main-b
  creationTimestamp: 2026-02-01T00:00:00Z
  labels: {cloud.google.com/gke-nodepool: main, node.kubernetes.io/instance-type: e2-standard-4}
status:
  capacity: {cpu: 4, memory: 16Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastHeartbeatTime: 2026-03-01T12:00:00Z}]
---
apiVersion: v1
kind: Node
metadata:
  name: batch-a
  creationTimestamp: 2026-02-01T00:00:00Z
  labels: {cloud.google.com/gke-nodepool: batch, node.kubernetes.io/instance-type: e2-standard-4}
status:
  capacity: {cpu: 4, memory: 16Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastHeartbeatTime: 2026-03-01T12:00:00Z}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  labels: {pod-template-hash: 7d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c, controller: true}]
spec:
  nodeName: main-a
  nodeSelector: {cloud.google.com/gke-nodepool: main}
  containers: [{name: app, resources: {requests: {cpu: 3}}}]
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  namespace: shop
  labels: {pod-template-hash: 7d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c, controller: true}]
spec:
  nodeName: main-b
  nodeSelector: {cloud.google.com/gke-nodepool: main}
  containers: [{name: app, resources: {requests: {cpu: 3}}}]
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  namespace: shop
  labels: {pod-template-hash: 7d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c, controller: true}]
spec:
  nodeSelector: {cloud.google.com/gke-nodepool: main}
  containers: [{name: app, resources: {requests: {cpu: 3}}}]
status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-4
  namespace: shop
  labels: {pod-template-hash: 7d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c, controller: true}]
spec:
  nodeSelector: {cloud.google.com/gke-nodepool: main}
  containers: [{name: app, resources: {requests: {cpu: 3}}}]
status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: cron-1
  namespace: ops
  labels: {pod-template-hash: 7d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cron-7d9c, controller: true}]
spec:
  nodeName: batch-a
  containers: [{name: app, resources: {requests: {cpu: 500m}}}]
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityQuota
metadata: {name: team}
spec:
  selector: {matchLabels: {cloud.google.com/gke-nodepool: main}}
  limits: {resources: {cpu: 14}}
