"""The numbers behind a storm. The table in docs/reference/storms.md is checked against them."""

from gangsched.fanout._coefficients import Coefficient

COEFFICIENTS = {
    "requests_per_second": Coefficient(
        1000, "a server", "assumed", "A round figure. Calibrate it on your own servers.", low=1e-6, high=1e9
    ),
    "bytes_per_second": Coefficient(
        250e6, "a server", "assumed", "Encoding and sending 2 Gbit/s of lists and watch events.", low=1
    ),
    "seats": Coefficient(
        100,
        "requests",
        "assumed",
        "About the nodes' share of kube-apiserver's default 600 requests in flight.",
        whole=True,
        low=1,
    ),
    "queue_length": Coefficient(
        3200,
        "requests",
        "published",
        "Kubernetes' source, SuggestedPriorityLevelConfigurationNodeHigh: 64 queues of 50.",
        whole=True,
    ),
    "queue_wait_seconds": Coefficient(
        15,
        "s",
        "published",
        "Kubernetes' source, getRequestWaitContext: a quarter of the default --request-timeout.",
    ),
    "retry_seconds": Coefficient(
        1, "s", "published", "Kubernetes' source, droppedRequestsStats: the lowest Retry-After.", low=1e-3
    ),
    "max_retry_seconds": Coefficient(
        32, "s", "published", "Kubernetes' source, droppedRequestsStats: the highest Retry-After.", low=1e-3
    ),
    "retry_jitter": Coefficient(0.1, "share", "assumed", "Each client waits up to this much longer."),
    "heartbeat_seconds": Coefficient(
        10, "s", "published", "Kubernetes' proposal Efficient Node Heartbeats.", low=1e-3
    ),
    "join_requests": Coefficient(
        10,
        "requests",
        "assumed",
        "A node's registration, lease, status and first pods.",
        whole=True,
        low=1,
        high=1e6,
    ),
    "services": Coefficient(
        1, "services", "assumed", "Those that every node belongs to and watches.", whole=True, high=1e6
    ),
    "reconnect_seconds": Coefficient(1, "s", "assumed", "A lost server's watchers come back within this."),
    "relist_share": Coefficient(
        1, "share", "assumed", "The worst case: no watcher can resume where it was.", high=1
    ),
    "give_up_seconds": Coefficient(
        3600, "s", "assumed", "A run ends this long after the spread, settled or not.", positive=True
    ),
}
