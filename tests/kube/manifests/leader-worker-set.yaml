# One group of a LeaderWorkerSet: a StatefulSet for its leader and one for its workers, which share a rack.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: serve}
spec:
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {role: leader}}
  template:
    metadata:
      labels: {role: leader, leaderworkerset.sigs.k8s.io/name: serve, kueue.x-k8s.io/pod-group-name: serve-0, kueue.x-k8s.io/podset: leader}
      annotations:
        kueue.x-k8s.io/pod-group-total-count: "4"
        kueue.x-k8s.io/podset-required-topology: rack
        kueue.x-k8s.io/podset-group-name: group
    spec:
      containers:
        - {name: leader, image: serve, resources: {limits: {cpu: 8, nvidia.com/gpu: 8}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: serve-0}
spec:
  replicas: 3
  ordinals: {start: 1}
  podManagementPolicy: Parallel
  selector: {matchLabels: {role: worker}}
  template:
    metadata:
      labels: {role: worker, leaderworkerset.sigs.k8s.io/name: serve, kueue.x-k8s.io/pod-group-name: serve-0, kueue.x-k8s.io/podset: worker}
      annotations:
        kueue.x-k8s.io/pod-group-total-count: "4"
        kueue.x-k8s.io/podset-required-topology: rack
        kueue.x-k8s.io/podset-group-name: group
    spec:
      containers:
        - {name: worker, image: serve, resources: {limits: {nvidia.com/gpu: 8}}}
