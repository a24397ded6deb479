"""The packing experiment of Weng et al., "Beware of Fragmentation" (ATC'23), and their policies in numpy."""

import time
from collections import Counter

import numpy as np
from pyarrow import csv

import gangsched as gs

# The percentage of the GPUs that they allocate.
PUBLISHED = {
    "default": {"Random": 87.47, "BestFit": 93.08, "FGD": 95.39},
    "gpushare100": {"Random": 79.44, "BestFit": 85.01, "FGD": 86.90},
    "gpuspec33": {"Random": 86.46, "BestFit": 93.09, "FGD": 94.55},
    "multigpu50": {"Random": 90.27, "BestFit": 95.74, "FGD": 97.18},
}
DEMAND = 1.3


def read_pods(path):
    """One of the lists has no times, so it is not a trace."""

    def gang(pod):
        share, models = pod["gpu_milli"] / 1000, pod.get("gpu_spec")
        requests = {
            "cpu": f"{pod['cpu_milli']}m",
            "memory": f"{pod['memory_mib']}Mi",
            "gpu": gs.Share(share) if pod["num_gpu"] and share < 1 else pod["num_gpu"],
        }
        return gs.Gang(1, requests, selector=f"model in ({models.replace('|', ',')})" if models else None)

    known = {}
    return [known.setdefault(each, each) for each in map(gang, csv.read_csv(path).to_pylist())]


def gpus_of(pod):
    return float(pod.requests.get("gpu", 0))


def arrivals(pods, gpus, seed):
    """The pods, shuffled, and then random copies until they ask for 130% of the GPUs."""
    rng = np.random.default_rng(seed)
    order = np.append(rng.permutation(len(pods)), rng.integers(len(pods), size=4 * len(pods)))
    asked = np.cumsum(np.array([gpus_of(pod) for pod in pods])[order])
    return [pods[index] for index in order[asked <= DEMAND * gpus]]


def pack(cluster, pods, policy, seed):
    """Returns the percentage of the GPUs that is allocated, and the seconds that each placement took."""
    cluster, gpus = cluster.copy(), int(cluster.available("gpu").sum())
    allocated, seconds = 0, []
    for pod in arrivals(pods, gpus, seed):
        began = time.perf_counter()
        placement = cluster.place(pod, policy)
        if placement is not None:
            seconds.append(time.perf_counter() - began)
            allocated += gpus_of(pod)
    cluster.check()
    return 100 * allocated / gpus, np.array(seconds)


def at_random(seed):
    rng = np.random.default_rng(seed)

    def scores(view):
        nodes = rng.random(len(view.nodes))
        return nodes[:, None] + 1e-9 * rng.random(8) if 0 < gpus_of(view.gang) < 1 else nodes

    return scores


def best_fit(view):
    cpu = view.available("cpu") - float(view.gang.requests.get("cpu", 0))
    return np.floor(100 * (1 - cpu / 256 - (view.devices("gpu").sum(axis=1) - gpus_of(view.gang)) / 16))


class Fgd:
    """It scores a node again only if that has changed since the last pod of the same shape."""

    def __init__(self, cluster, pods):
        shapes = Counter((float(pod.requests.get("cpu", 0)), gpus_of(pod), pod.selector) for pod in pods)
        shapes, counts = zip(*shapes.most_common(), strict=True)
        kept = np.searchsorted(np.cumsum(counts), 0.95 * len(pods)) + 1
        cpus, gpus, selectors = zip(*shapes[:kept], strict=True)
        self.cpus, self.gpus = np.array(cpus), np.array(gpus)
        self.weights = np.array(counts[:kept]) / sum(counts[:kept])
        self.suits = np.zeros((len(cluster), kept), bool)
        for shape, selector in enumerate(selectors):
            everywhere = gs.Gang(len(cluster), min_size=1, selector=selector or None)
            self.suits[cluster.copy().place(everywhere).members, shape] = True
        self.seen = {}

    def fragmentation(self, nodes, cpu, devices):
        """In GPUs. A row of `devices` may have several alternatives."""
        each = np.minimum(self.gpus, 1)
        enough = devices[..., None] >= each - 1e-9
        fits = (enough.sum(axis=2) >= np.ceil(self.gpus)) & (self.gpus > 0)
        fits &= (self.suits[nodes] & (cpu[:, None] >= self.cpus))[:, None]
        return devices.sum(axis=2) - ((devices[..., None] * enough).sum(axis=2) * fits) @ self.weights

    def score(self, nodes, cpu, devices, pod):
        before, gpus = self.fragmentation(nodes, cpu, devices[:, None]), gpus_of(pod)
        if 0 < gpus < 1:
            after = devices[:, None] - gpus * np.eye(8)
        else:
            after = (devices - (devices == 1) * (np.cumsum(devices == 1, axis=1) <= gpus))[:, None]
        after = self.fragmentation(nodes, cpu - float(pod.requests.get("cpu", 0)), after)
        return np.floor(100 / (1 + np.exp(after - before)))

    def __call__(self, view):
        nodes, pod, count = view.nodes, view.gang, len(self.suits)
        state = np.column_stack([view.available("cpu"), view.devices("gpu")])
        known, scores = self.seen.setdefault(pod, (np.full((count, 9), -1.0), np.zeros((count, 8))))
        changed = (known[nodes] != state).any(axis=1)
        known[nodes] = state
        scores[nodes[changed]] = self.score(nodes[changed], state[changed, 0], state[changed, 1:], pod)
        return scores[nodes] if 0 < gpus_of(pod) < 1 else scores[nodes, 0]
