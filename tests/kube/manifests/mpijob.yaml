# An MPIJob in Volcano mode: a launcher's Job and three worker pods, all on the host's network with one port for ssh.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: reduce}
spec: {minMember: 4, queue: default, minResources: {nvidia.com/gpu: 24}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: reduce-launcher}
spec:
  template:
    metadata:
      labels: {training.kubeflow.org/job-role: launcher}
      annotations: {scheduling.k8s.io/group-name: reduce}
    spec:
      restartPolicy: OnFailure
      hostNetwork: true
      containers:
        - {name: launcher, image: mpi, ports: [{containerPort: 2222}], resources: {requests: {cpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: reduce-worker-0
  labels: {training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: "0"}
  annotations: {scheduling.k8s.io/group-name: reduce}
spec:
  hostNetwork: true
  containers: [{name: worker, image: mpi, ports: [{containerPort: 2222}], resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: reduce-worker-1
  labels: {training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: "1"}
  annotations: {scheduling.k8s.io/group-name: reduce}
spec:
  hostNetwork: true
  containers: [{name: worker, image: mpi, ports: [{containerPort: 2222}], resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: reduce-worker-2
  labels: {training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: "2"}
  annotations: {scheduling.k8s.io/group-name: reduce}
spec:
  hostNetwork: true
  containers: [{name: worker, image: mpi, ports: [{containerPort: 2222}], resources: {limits: {nvidia.com/gpu: 8}}}]
