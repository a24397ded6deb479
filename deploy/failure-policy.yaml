# Keeps evictions from using up the retries of new Jobs. It gives a podFailurePolicy to each Job that has none and whose
# pods gangsched places: by their schedulerName, or by its gate in their template or on their namespace.
# It needs MutatingAdmissionPolicy: gate.yaml says how to turn that on.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: gangsched-failure-policy
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [jobs]
  matchConditions:
    # Only such a Job may have the policy.
    - name: never-restarts
      expression: '!has(object.spec.podFailurePolicy) && object.spec.template.spec.restartPolicy == "Never"'
  variables:
    - name: ours
      expression: >-
        object.spec.template.spec.schedulerName == "gangsched" ||
        object.spec.template.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "gangsched/gate") ||
        namespaceObject.metadata.?labels[?"gangsched/gate"].orValue("") == "true"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.ours ? [] : [
            JSONPatch{op: "add", path: "/spec/podReplacementPolicy", value: "Failed"},
            JSONPatch{op: "add", path: "/spec/podFailurePolicy", value: Object.spec.podFailurePolicy{
              rules: [Object.spec.podFailurePolicy.rules{
                action: "Ignore",
                onPodConditions: [Object.spec.podFailurePolicy.rules.onPodConditions{type: "DisruptionTarget", status: "True"}]
              }]
            }}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gangsched-failure-policy
spec:
  policyName: gangsched-failure-policy
