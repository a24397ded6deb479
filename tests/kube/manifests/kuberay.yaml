# A RayCluster with KubeRay's scheduler-plugins integration, which sets the pods' scheduler name itself.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: ray}
spec: {minMember: 4}
---
apiVersion: v1
kind: Pod
metadata: {name: ray-head, labels: {ray.io/cluster: ray, ray.io/node-type: head, scheduling.x-k8s.io/pod-group: ray}}
spec:
  schedulerName: default-scheduler
  containers: [{name: ray, image: ray, ports: [{containerPort: 8080}], resources: {limits: {cpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ray-worker-0, labels: {ray.io/cluster: ray, ray.io/node-type: worker, scheduling.x-k8s.io/pod-group: ray}}
spec:
  schedulerName: default-scheduler
  containers: [{name: ray, image: ray, ports: [{containerPort: 8080}], resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ray-worker-1, labels: {ray.io/cluster: ray, ray.io/node-type: worker, scheduling.x-k8s.io/pod-group: ray}}
spec:
  schedulerName: default-scheduler
  containers: [{name: ray, image: ray, ports: [{containerPort: 8080}], resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ray-worker-2, labels: {ray.io/cluster: ray, ray.io/node-type: worker, scheduling.x-k8s.io/pod-group: ray}}
spec:
  schedulerName: default-scheduler
  containers: [{name: ray, image: ray, ports: [{containerPort: 8080}], resources: {limits: {nvidia.com/gpu: 8}}}]
