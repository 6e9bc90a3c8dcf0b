# One wave of churn.rs, which fills in WAVE, SIZE and LIFE.
---
apiVersion: v1
kind: Namespace
metadata: {name: WAVE, labels: {team: WAVE}, LIFE}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: WAVE, LIFE}
spec: {limits: [{type: Container, defaultRequest: {memory: SIZEMi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: most, namespace: WAVE, LIFE}
spec: {hard: {pods: 100}}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityQuota
metadata: {name: WAVE, LIFE}
spec: {selector: {matchLabels: {cloud.google.com/compute-class: WAVE}}, limits: {resources: {nodes: 1}}}
---
apiVersion: cloud.google.com/v1
kind: ComputeClass
metadata: {name: WAVE, LIFE}
spec: {priorities: [{machineType: e2-standard-2}], nodePoolAutoCreation: {enabled: true}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: WAVE, LIFE}
spec:
  selector: {matchLabels: {agent: WAVE}}
  template:
    metadata: {labels: {agent: WAVE}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: WAVE, LIFE}
spec:
  replicas: 3
  selector: &web {matchLabels: {web: WAVE}}
  template:
    metadata: {labels: {web: WAVE}}
    spec:
      containers: [{name: app, image: app, ports: [{containerPort: 80, hostPort: SIZE}], resources: {requests: {cpu: SIZEm}}}]
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: *web}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *web}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: WAVE, LIFE}
spec: {maxUnavailable: 1, selector: {matchLabels: {web: WAVE}}}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: hot, namespace: WAVE, LIFE}
spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: web}, replicas: 1}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: warm, namespace: WAVE, LIFE}
spec:
  provisioningStrategy: buffer.gke.io/standby-capacity
  scalableRef: {apiGroup: apps, kind: Deployment, name: web}
  replicas: 2
---
# Its quota keeps some of these waiting.
apiVersion: batch/v1
kind: Job
metadata: {name: batch, namespace: WAVE, LIFE}
spec:
  parallelism: 10
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {cloud.google.com/compute-class: WAVE}
      containers: [{name: app, image: app, resources: {requests: {cpu: SIZEm}}}]
---
# These fit nowhere.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: lost, namespace: WAVE, LIFE}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {lost: WAVE}}
  template:
    metadata: {labels: {lost: WAVE}}
    spec:
      nodeSelector: {rack: WAVE}
      containers: [{name: app, image: app}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: WAVE, LIFE}
spec: {storageClassName: standard, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}}
