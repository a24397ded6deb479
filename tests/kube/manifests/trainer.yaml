# A TrainJob of Kubeflow's trainer with Coscheduling: one pod a host, and a shared volume that only one rack can mount.
apiVersion: v1
kind: PersistentVolume
metadata: {name: shared}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteMany]
  nfs: {server: files.test, path: /}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [r1]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteMany], volumeName: shared, resources: {requests: {storage: 1Ti}}}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: tune}
spec: {minMember: 4, minResources: {nvidia.com/gpu: 4}, scheduleTimeoutSeconds: 60}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tune-node-0}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels: {app: tune, scheduling.x-k8s.io/pod-group: tune, jobset.sigs.k8s.io/replicatedjob-name: node}
    spec:
      restartPolicy: OnFailure
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: tune}}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: tune}}}
      volumes:
        - {name: shared, persistentVolumeClaim: {claimName: shared}}
        - {name: memory, emptyDir: {medium: Memory}}
      containers:
        - {name: node, image: tune, resources: {limits: {nvidia.com/gpu: 1}}}
