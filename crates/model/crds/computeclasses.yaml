apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: computeclasses.cloud.google.com
spec:
  group: cloud.google.com
  scope: Cluster
  names:
    kind: ComputeClass
    listKind: ComputeClassList
    plural: computeclasses
    singular: computeclass
    shortNames: [cc, ccs]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Health")].status
        - name: Cores
          type: integer
          jsonPath: .status.resourceInfo[?(@.name=="cpu")].currentCount
        - name: Target
          type: integer
          jsonPath: .status.resourceInfo[?(@.name=="cpu")].targetCount
        - {name: Auto-Creation, type: boolean, jsonPath: .spec.nodePoolAutoCreation.enabled}
        - {name: Migration, type: boolean, jsonPath: .spec.activeMigration.optimizeRulePriority}
        - {name: When Unsatisfiable, type: string, jsonPath: .spec.whenUnsatisfiable}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Which machines a set of pods should get, in order of preference. A pod picks a class with the node
            selector cloud.google.com/compute-class. Fields that have no description are GKE's own: they are kept as
            written, and the status names those that ask for something that is not done.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The priorities, and how the class's nodes come and go.
              type: object
              properties:
                priorities:
                  description: Kinds of machine, best first. What one cannot supply falls to the next.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: atomic
                  x-kubernetes-validations:
                    - rule: size(self) == 0 || self.all(entry, has(entry.priorityScore) == has(self[0].priorityScore))
                      message: PriorityScore must be set for all priorities or for none of them
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: "!has(self.machineType) || !has(self.machineFamily)"
                        message: MachineFamily and MachineType cannot be set together
                      - rule: "!has(self.machineType) || !has(self.minCores) && !has(self.minMemoryGb)"
                        message: MachineType cannot be set together with MinCores/MinMemoryGb
                      - rule: >-
                          !has(self.nodepools) || size(self.nodepools) == 0 || !(
                          has(self.machineFamily) || has(self.machineType) || has(self.minCores)
                          || has(self.minMemoryGb) || has(self.spot) || has(self.gpu) || has(self.location)
                          || has(self.nodeLabels) && size(self.nodeLabels) > 0
                          || has(self.taints) && size(self.taints) > 0 || has(self.maxPodsPerNode)
                          || has(self.minimumCapacity) && has(self.minimumCapacity.targetNodeCount)
                          || has(self.storage) || has(self.nodeSystemConfig) || has(self.reservations)
                          || has(self.flexStart) || has(self.tpu) || has(self.placement) || has(self.minCpuPlatform)
                          || has(self.maxRunDurationSeconds) || has(self.capacityCheckWaitTimeSeconds)
                          || has(self.gpuDirect) || has(self.acceleratorNetworkProfile) || has(self.instanceMetadata)
                          || has(self.enableNestedVirtualization) || has(self.podFamily))
                        message: Nodepool field cannot be set along with other nodepool configuration fields
                    properties:
                      machineFamily:
                        description: A family of the machine catalog, such as n2.
                        type: string
                      machineType:
                        description: One machine type, such as n2-standard-8.
                        type: string
                      minCores:
                        description: The fewest cores that a machine may have.
                        type: integer
                        minimum: 0
                        maximum: 4294967295
                      minMemoryGb:
                        description: The least memory that a machine may have, in GiB.
                        type: integer
                        minimum: 0
                        maximum: 4294967295
                      spot:
                        description: Left out, it matches groups of either sort and creates on-demand ones.
                        type: boolean
                      nodepools:
                        description: Existing groups, by name, in place of a description of machines.
                        type: array
                        x-kubernetes-list-type: atomic
                        items: {type: string}
                      priorityScore:
                        description: Replaces the order of the list. Higher is better, and equal scores are equally good.
                        type: integer
                        minimum: 1
                        maximum: 1000
                      gpu:
                        description: The GPUs of each machine.
                        type: object
                        properties:
                          type:
                            description: Such as nvidia-tesla-t4.
                            type: string
                          count:
                            description: How many; with 0, any number.
                            type: integer
                            minimum: 0
                            maximum: 65535
                          driverVersion: {type: string}
                          gpuSharing: &block {type: object, x-kubernetes-preserve-unknown-fields: true}
                          topology: {type: string}
                      location: &location
                        description: Where the machines may be.
                        type: object
                        properties:
                          zones:
                            description: Values of the label topology.kubernetes.io/zone.
                            type: array
                            minItems: 1
                            x-kubernetes-list-type: atomic
                            items: {type: string}
                          locationPolicy:
                            description: BALANCED shares new nodes evenly among the zones.
                            type: string
                            enum: [ANY, BALANCED]
                          zoneTypes: {type: array, items: {type: string}}
                      nodeLabels: &labels
                        description: Labels that the nodes have. A group that is created gets them.
                        type: object
                        maxProperties: 100
                        additionalProperties: &label-value
                          type: string
                          maxLength: 63
                          pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                        x-kubernetes-validations:
                          - rule: >-
                              self.all(key, key.indexOf('/') <= 253 && key.matches(
                              '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            message: every key must be a valid label key
                      taints: &taints
                        description: Taints that the nodes have. A group that is created gets them.
                        type: array
                        maxItems: 100
                        x-kubernetes-list-type: atomic
                        items:
                          type: object
                          required: [key, effect]
                          properties:
                            key:
                              type: string
                              maxLength: 317
                              pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                            value: *label-value
                            effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                      maxPodsPerNode:
                        description: How many pods a node holds.
                        type: integer
                        minimum: 8
                        maximum: 256
                      minimumCapacity: &minimum
                        description: Nodes that are kept even with no pods.
                        type: object
                        properties:
                          targetNodeCount:
                            description: How many.
                            type: integer
                            minimum: 0
                            maximum: 100000
                      acceleratorNetworkProfile: {type: string}
                      allocationStrategy: {type: string}
                      capacityCheckWaitTimeSeconds: {type: integer}
                      enableNestedVirtualization: {type: boolean}
                      flexStart: *block
                      gpuDirect: {type: string}
                      instanceMetadata: *block
                      maxRunDurationSeconds: {type: integer}
                      minCpuPlatform: {type: string}
                      nodeSystemConfig: *block
                      placement: *block
                      podFamily: {type: string}
                      reservations: *block
                      storage: *block
                      tpu: *block
                priorityDefaults:
                  description: Fills in what a priority leaves out, unless it lists nodepools.
                  type: object
                  properties:
                    location: *location
                    enableNestedVirtualization: {type: boolean}
                    nodeSystemConfig: *block
                whenUnsatisfiable:
                  description: With ScaleUpAnyway, machines that match no priority are a last resort.
                  type: string
                  enum: [DoNotScaleUp, ScaleUpAnyway]
                  default: DoNotScaleUp
                nodePoolAutoCreation:
                  description: Whether groups are created for the priorities, where the provider can.
                  type: object
                  default: {}
                  properties:
                    enabled:
                      description: A group that was created is deleted again once it is empty.
                      type: boolean
                      default: false
                    dynamicBootDiskSize: {type: boolean}
                    dynamicMaxPodsPerNode: {type: boolean}
                    shieldedInstanceConfig: *block
                activeMigration:
                  description: When nodes that are in use are replaced.
                  type: object
                  default: {}
                  properties:
                    optimizeRulePriority:
                      description: Pods move to a better priority when it has machines again.
                      type: boolean
                      default: false
                    ensureAllDaemonSetPodsRunning:
                      description: A node with no room for its DaemonSet pods is replaced.
                      type: boolean
                autoscalingPolicy:
                  description: When the class's nodes are removed. It goes before a group's options and the flags.
                  type: object
                  properties:
                    consolidationDelayMinutes:
                      description: How long a node must have been unneeded.
                      type: integer
                      minimum: 1
                      maximum: 1440
                    consolidationThreshold:
                      description: The use, in percent, below which a node may go.
                      type: integer
                      minimum: 0
                      maximum: 100
                    gpuConsolidationThreshold:
                      description: The same for the GPUs of a node that has some.
                      type: integer
                      minimum: 0
                      maximum: 100
                minimumCapacity: *minimum
                nodePoolConfig:
                  description: What every group of the class has.
                  type: object
                  properties:
                    nodeLabels: *labels
                    taints: *taints
                    autoRepair: {type: boolean}
                    autoUpgrade: {type: boolean}
                    confidentialNodeType: {type: string}
                    customImageConfig: *block
                    dra: *block
                    gvnic: *block
                    imageStreaming: *block
                    imageType: {type: string}
                    instanceMetadata: *block
                    ipType: {type: string}
                    loggingConfig: *block
                    maintenanceExclusion: {type: string}
                    nodeDrainConfig: *block
                    nodeVersion: {type: string}
                    resourceManagerTags: {type: array, items: *block}
                    sandbox: *block
                    serviceAccount: {type: string}
                    taintConfig: *block
                    tpu: *block
                    workloadMetadata: {type: string}
                    workloadType: {type: string}
                allocationStrategyDefaults: *block
                autopilot: *block
                description: {type: string}
                nodePoolGroup: *block
            # No laxer than GKE's CRD, so that a status which is stored here is stored there too.
            status:
              description: What the autoscaler last saw.
              type: object
              properties:
                conditions: &conditions
                  description: What is wrong, or under way.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316, pattern: '^[A-Za-z]+$'}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 1024, pattern: '^[A-Za-z][A-Za-z0-9]*$'}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                resourceInfo: &resources
                  description: The capacity of the nodes.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      name: {type: string, enum: [cpu, memory, ephemeral-storage, nvidia.com/gpu, google.com/tpu]}
                      unit: {type: string, enum: [Cores, GiB, Cards]}
                      currentCount:
                        description: In nodes that have registered.
                        type: integer
                      targetCount:
                        description: With the machines on order.
                        type: integer
                priorityStatuses:
                  description: The same for each priority.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      identifier:
                        description: The priority's index, or ScaleUpAnyway.
                        type: string
                      conditions: *conditions
                      resourceInfo: *resources
