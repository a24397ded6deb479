# Pods that claim a channel between GPUs through dynamic resource allocation, beside their GPUs.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: channel}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: channels}
spec:
  driver: links.test
  allNodes: true
  pool: {name: channels, generation: 1, resourceSliceCount: 1}
  devices: [{name: channel-0}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: channel}
spec: {devices: {requests: [{name: channel, exactly: {deviceClassName: channel}}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: linked}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels: {pod-group.scheduling.sigs.k8s.io/name: linked, pod-group.scheduling.sigs.k8s.io/min-available: "4"}
    spec:
      restartPolicy: Never
      resourceClaims: [{name: channel, resourceClaimName: channel}]
      containers:
        - {name: train, image: train, resources: {limits: {nvidia.com/gpu: 8}, claims: [{name: channel}]}}
