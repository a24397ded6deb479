"""The rows of a cluster's bitmaps, as core/cluster/state.pxd numbers them."""

PRESENT, CORDONED, FAILED, PREFLIGHT, SPARE, READY = range(6)
MARKS = 6
IDLE, SHARED = range(2)

UNREADY = {"cordoned": CORDONED, "failed": FAILED, "preflight": PREFLIGHT, "spare": SPARE}
