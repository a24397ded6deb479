"""Random pods may go to the same nodes under gangsched as under kube-scheduler.

kube-scheduler shows an extender the nodes that passed its filters. This one notes them and refuses them all.
"""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.kube.conftest import CLAIMS, NODES, VOLUMES
from tests.kube.objects import (
    HOSTNAME,
    REQUIRED,
    affinity,
    claim,
    container,
    mounting,
    node,
    pod,
    term,
    volume,
)
from tests.kube.stage import Stage
from tests.support.control_plane import LOOPBACK

pytestmark = pytest.mark.slow
KEYS = HOSTNAME, "zone", "rack"
# As a controller leaves it. None runs here.
CORDONED = {
    "unschedulable": True,
    "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
}
NAMESPACES = "default", "kube-public"


@pytest.fixture
def feasible(kube):
    """The nodes that kube-scheduler last found for each pod that had any."""
    found = {}

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            found[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Extender) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://{LOOPBACK}:{server.server_port}"
        yield found, [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}]
        server.shutdown()


class Draws(random.Random):
    def maybe(self, odds, make):
        return make() if self.random() < odds else {}

    def node(self, index):
        labels = self.maybe(0.85, lambda: {"zone": f"z{index % 3}"}) | self.maybe(
            0.8, lambda: {"rack": f"r{index % 6}"}
        )
        taint = {
            "key": "t",
            "value": self.choice("xy"),
            "effect": self.choice(["NoSchedule", "PreferNoSchedule"]),
        }
        spec = self.maybe(0.25, lambda: {"taints": [taint]}) | self.maybe(0.1, lambda: CORDONED)
        return node(f"n{index}", gpus=self.choice([4, 8]), labels=labels | {"size": str(index)}, **spec)

    def selector(self):
        operator = self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": self.sample("abc", self.randint(1, 2))} if "In" in operator else {}
        return self.choice(
            [{"matchLabels": {"app": self.choice("abc")}}] * 4
            + [{"matchExpressions": [{"key": "app", "operator": operator, **values}]}] * 4
            + [{}, None]
        )

    def pod_terms(self, kind):
        def one():
            chosen = self.choice([{}, {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACES[1]}}])
            scope = self.maybe(0.15, lambda: {"namespaces": [self.choice(NAMESPACES)]})
            scope |= self.maybe(0.15, lambda: {"namespaceSelector": chosen})
            return {"topologyKey": self.choice(KEYS), "labelSelector": self.selector(), **scope}

        return {kind: {REQUIRED: [one() for _ in range(self.choice([1, 1, 2]))]}}

    def node_term(self):
        return self.choice(
            [
                term("zone", self.choice(["In", "NotIn"]), *self.sample(["z0", "z1", "z2"], 2)),
                term("rack", self.choice(["Exists", "DoesNotExist"])),
                term("size", self.choice(["Gt", "Lt"]), str(self.randint(2, 7))),
                term(
                    "metadata.name", self.choice(["In", "NotIn"]), f"n{self.randrange(10)}", of="matchFields"
                ),
            ]
        )

    def spread(self, key):
        rule = {"topologyKey": key, "maxSkew": self.randint(1, 2), "labelSelector": self.selector()}
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            rule |= {policy: self.choice(["Honor", "Ignore"])}
        rule |= self.maybe(0.2, lambda: {"minDomains": 4})
        return rule | {"whenUnsatisfiable": "DoNotSchedule"}

    def pod(self, name, *, resident):
        port = {
            "containerPort": 80,
            "hostPort": self.choice([80, 81]),
            "protocol": self.choice(["TCP", "TCP", "UDP"]),
        }
        port |= self.maybe(0.4, lambda: {"hostIP": self.choice(["10.0.0.1", "10.0.0.2"])})
        gpus = self.choice([0, 0, 1] if resident else [0, 1, 3, 4, 8])
        spec = {"containers": [container(gpus=gpus, **self.maybe(0.3, lambda: {"ports": [port]}))]}
        spec["labels"] = self.maybe(0.85, lambda: {"app": self.choice("abc")})
        spec["affinity"] = self.maybe(0.1 if resident else 0.3, lambda: self.pod_terms("podAntiAffinity"))
        if resident:
            return pod(name, schedulerName="other", nodeName=f"n{self.randrange(10)}", **spec)
        spec["affinity"] |= self.maybe(0.25, lambda: self.pod_terms("podAffinity"))
        spec["affinity"] |= self.maybe(
            0.3, lambda: affinity(*(self.node_term() for _ in range(self.randint(1, 2))))
        )
        tolerations = [{"key": "t", "value": "x"}, {"key": "t", "operator": "Exists"}, {"operator": "Exists"}]
        spec |= self.maybe(0.4, lambda: {"tolerations": [self.choice(tolerations)]})
        spec |= self.maybe(0.2, lambda: mounting(f"c{self.randrange(3)}"))
        spreads = [self.spread(key) for key in self.sample(KEYS, self.choice([0, 0, 0, 1, 1, 2]))]
        return pod(name, schedulerName="default-scheduler", topologySpreadConstraints=spreads, **spec)


def ours(stage, probe):
    """Each node that it is given is cordoned in the core alone, where no rule can see that."""
    found, name, cluster = set(), probe["metadata"]["name"], None
    while stage.add([probe]).run().bound(name):
        found.add(stage.bound()[name])
        cluster = stage.delete([name]).run().host.setup.scheduler.cluster
        cluster.cordon(found)
    stage.delete([name]).run()
    if cluster:
        cluster.uncordon(found)
    return found


@pytest.mark.parametrize("seed", range(6))
def test_pods_may_go_to_the_same_nodes(kube, feasible, seed):
    draws, (found, extenders) = Draws(seed), feasible
    stage = Stage(kube.plane.create(NODES, map(draws.node, range(10))), scheduler_name="default-scheduler")
    for index, terms in enumerate(
        [(), [term("zone", "In", "z1")], [term("rack", "Exists"), term("size", "Lt", "2")]]
    ):
        stage.put("volumes", kube.call("POST", VOLUMES, volume(f"v{index}", *terms)))
        stage.put("claims", kube.call("POST", CLAIMS, claim(f"c{index}", f"v{index}")))
    kube.helpers.callback(
        kube.call, "DELETE", f"/api/v1/namespaces/{NAMESPACES[1]}/pods?gracePeriodSeconds=0"
    )
    for index in range(14):
        namespace = NAMESPACES[index % 4 == 0]
        made = kube.call(
            "POST", f"/api/v1/namespaces/{namespace}/pods", draws.pod(f"r{index}", resident=True)
        )
        stage.add([made], namespace)
    kube.add_pods([draws.pod(f"p{index:03}", resident=False) for index in range(100)])
    kube.run_stock_scheduler(extenders=extenders)
    kube.until(lambda: all(each["status"].get("conditions") for each in kube.pods("p").values()), 60)
    probes = kube.pods("p")
    for name, probe in probes.items():
        probe["metadata"].setdefault("annotations", {})
        assert ours(stage, probe) == found.get(name, set()), json.dumps(
            [probe["metadata"].get("labels"), probe["spec"]]
        )
    assert 20 < len(found) < 95, "the pods must be neither all free nor all stuck"
