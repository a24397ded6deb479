"""Kubernetes objects, as a user would write them."""

GPU = "nvidia.com/gpu"
EARLY = "pod-group.scheduling.sigs.k8s.io"
COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
VOLCANO = "scheduling.volcano.sh/v1beta1"
KAI = "scheduling.run.ai/v2alpha2"
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GATED = {"schedulerName": "default-scheduler", "schedulingGates": [{"name": "gangsched/gate"}]}
KUBERNETES = "scheduling.k8s.io/v1alpha2"


def node(name, *, gpus=8, cpu=64, labels=None, **spec):
    amounts = {"cpu": str(cpu), "memory": "512Gi", "pods": "110", GPU: str(gpus)}
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {"capacity": amounts, "allocatable": amounts},
    }


def nodes(count, prefix="n", **options):
    return [node(f"{prefix}{i}", **options) for i in range(count)]


def container(name="main", *, gpus=0, cpu=0, **fields):
    amounts = {key: str(amount) for key, amount in {GPU: gpus, "cpu": cpu}.items() if amount}
    return {"name": name, "image": "none", "resources": {"requests": amounts, "limits": amounts}, **fields}


def pod(name, *, gpus=8, cpu=0, labels=None, annotations=None, owner=None, **spec):
    """It takes a whole `node`. `owner` is its controller's kind. With no kubelet, it must go without grace."""
    metadata = {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})}
    if owner:
        reference = {
            "apiVersion": "batch/v1",
            "kind": owner,
            "name": "owner",
            "uid": owner,
            "controller": True,
        }
        metadata["ownerReferences"] = [reference]
    defaults = {
        "schedulerName": "gangsched",
        "terminationGracePeriodSeconds": 0,
        "containers": [container(gpus=gpus, cpu=cpu)],
    }
    return {"metadata": metadata, "spec": defaults | spec}


def gang(name, count, *, minimum=None, first=0, labels=None, **options):
    """Pods NAME-0 and so on, by the convention that needs no PodGroup."""
    labels = {f"{EARLY}/name": name, f"{EARLY}/min-available": str(minimum or count), **(labels or {})}
    return [pod(f"{name}-{i}", labels=labels, **options) for i in range(first, first + count)]


def pod_group(api_version, name, minimum, **more):
    gang_policy = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    spec = gang_policy if api_version == KUBERNETES else {"minMember": minimum}
    return {"apiVersion": api_version, "kind": "PodGroup", "metadata": {"name": name}, "spec": spec | more}


def pod_group_crd(api_version, *, status=True):
    group, version = api_version.split("/")
    own_status = {"subresources": {"status": {}}} if status else {}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"podgroups.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "podgroups", "kind": "PodGroup"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **own_status}],
        },
    }


def member(api_version, name, index, **options):
    """A pod of the PodGroup `name`."""
    naming = {
        COSCHEDULING: {"labels": {"scheduling.x-k8s.io/pod-group": name}},
        VOLCANO: {"annotations": {"scheduling.k8s.io/group-name": name}},
        KAI: {"annotations": {"pod-group-name": name}},
        KUBERNETES: {"schedulingGroup": {"podGroupName": name}},
    }
    given = {key: value | options.pop(key, {}) for key, value in naming[api_version].items()}
    return pod(f"{name}-{index}", **given, **options)


def kueue_gang(name, count, **options):
    labels = {"kueue.x-k8s.io/pod-group-name": name}
    annotations = {"kueue.x-k8s.io/pod-group-total-count": str(count)}
    return [pod(f"{name}-{i}", labels=labels, annotations=annotations, **options) for i in range(count)]


def topology(kind, key):
    return {f"kueue.x-k8s.io/podset-{kind}-topology": key}


def affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def term(key, operator, *values, of="matchExpressions"):
    return {of: [{"key": key, "operator": operator, "values": list(values)}]}


def foreign(name, node, **options):
    return pod(name, schedulerName="default-scheduler", nodeName=node, **options)


def racks(*sizes, **options):
    return [
        n for r, size in enumerate(sizes) for n in nodes(size, f"r{r}-", labels={"rack": f"r{r}"}, **options)
    ]


def racks_of(bound):
    return {name.split("-")[0] for name in bound.values()}


def beside(kind, key, **labels):
    """`kind` is podAffinity or podAntiAffinity."""
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": labels}}]}}


def spread(key, skew=1, labels=None, **options):
    rule = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"}
    return rule | {"labelSelector": {"matchLabels": labels or {"app": "a"}}} | options


def with_port(number, *, gpus=1, **port):
    return {
        "containers": [container(gpus=gpus, ports=[{"containerPort": number, "hostPort": number, **port}])]
    }


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def volume(name, *terms, labels=None):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": "/data"}}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": list(terms)}}} if terms else {}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec | affinity}


def claim(name, volume=None, mode="ReadWriteMany", **spec):
    done = {"pv.kubernetes.io/bind-completed": "yes"} if volume else {}
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": volume}
    return {"metadata": {"name": name, "annotations": done}, "spec": spec}


IGNORING_DISRUPTIONS = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def job(name, size, *, template=None, **spec):
    """An indexed Job, whose pods are one gang and are like the `template` pod."""
    template = template or gang(name, size, restartPolicy="Never")[0]
    metadata = {key: template["metadata"][key] for key in ("labels", "annotations")}
    defaults = {"completionMode": "Indexed", "completions": size, "parallelism": size}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": defaults | {"template": {"metadata": metadata, "spec": template["spec"]}} | spec,
    }


def stateful_set(name, size, *, policy="Parallel", **options):
    labels = {"set": name} | options.pop("labels", {})
    template = job(name, size, template=gang(name, size, labels=labels, **options)[0])["spec"]["template"]
    spec = {"replicas": size, "podManagementPolicy": policy, "selector": {"matchLabels": {"set": name}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": spec | {"template": template},
    }


def budget(name, allowed, **labels):
    spec = {"maxUnavailable": allowed, "selector": {"matchLabels": labels}}
    return {"metadata": {"name": name}, "spec": spec, "status": {"disruptionsAllowed": allowed}}
