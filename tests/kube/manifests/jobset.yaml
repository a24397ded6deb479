# The Jobs of a JobSet whose two slices each want a rack to themselves, on the host's network.
apiVersion: batch/v1
kind: Job
metadata: {name: slice-0}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}
      labels:
        jobset.sigs.k8s.io/jobset-name: slices
        jobset.sigs.k8s.io/replicatedjob-name: slice
        pod-group.scheduling.sigs.k8s.io/name: slices
        pod-group.scheduling.sigs.k8s.io/min-available: "4"
        jobset.sigs.k8s.io/job-index: "0"
        jobset.sigs.k8s.io/job-key: key-0
    spec:
      restartPolicy: Never
      hostNetwork: true
      containers:
        - {name: train, image: train, ports: [{containerPort: 8471}], resources: {limits: {nvidia.com/gpu: 4}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: slice-1}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}
      labels:
        jobset.sigs.k8s.io/jobset-name: slices
        jobset.sigs.k8s.io/replicatedjob-name: slice
        pod-group.scheduling.sigs.k8s.io/name: slices
        pod-group.scheduling.sigs.k8s.io/min-available: "4"
        jobset.sigs.k8s.io/job-index: "1"
        jobset.sigs.k8s.io/job-key: key-1
    spec:
      restartPolicy: Never
      hostNetwork: true
      containers:
        - {name: train, image: train, ports: [{containerPort: 8471}], resources: {limits: {nvidia.com/gpu: 4}}}
