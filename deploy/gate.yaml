# For --mode gate. It gives the gate to each new pod in a namespace that has the label gangsched/gate=true.
# It needs MutatingAdmissionPolicy. On Kubernetes 1.34 and 1.35, turn that on with the API server's flags
# --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true.
# Do not label gangsched's own namespace: its pods would wait for themselves.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: gangsched-gate
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels:
        gangsched/gate: "true"
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    # The server refuses a gate on a pod that has a node.
    - name: unbound
      expression: '!has(object.spec.nodeName) || object.spec.nodeName == ""'
    - name: not-a-daemon
      expression: '!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o, o.kind == "DaemonSet")'
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{spec: Object.spec{schedulingGates: [Object.spec.schedulingGates{name: "gangsched/gate"}]}}'
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gangsched-gate
spec:
  policyName: gangsched-gate
