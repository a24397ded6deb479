# The audit policy that `gangsched fanout` needs. Give it to each API server with --audit-policy-file, and log for at
# least 10 minutes. It logs no object's contents.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    verbs: [list, watch]
  # How often the watched kinds change. Without this rule, those rates are assumed. Add any custom kind that agents watch.
  # Leases are left out, as heartbeats are many and regular.
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - group: ""
        resources: [pods, pods/status, pods/binding, pods/eviction, nodes, nodes/status, events, endpoints, configmaps, secrets]
      - group: events.k8s.io
      - group: discovery.k8s.io
