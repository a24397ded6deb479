"""Tunes the weights of a queue order with scipy on the first half of a trace, and reports on the second.

python tune_order.py [TRACE NODES]
"""

import sys

import numpy as np
from scipy.optimize import differential_evolution

import gangsched as gs


def order_with(weights):
    """A job rises as it waits, and falls with its estimate and its size."""

    def tuned(view):
        hours = np.minimum(view.estimate, 1e9) / 3600
        return view.waited / 3600 - 10 ** weights[0] * hours - 10 ** weights[1] * view.size

    return tuned


def cost(weights, cluster, trace):
    """The longest wait counts too, or the tuning would starve the large jobs."""
    wait = gs.simulate(cluster, trace, order=order_with(weights)).wait
    return np.nanmean(wait) + 0.01 * np.nanmax(wait)


if __name__ == "__main__":
    nodes = int(sys.argv[2]) if sys.argv[1:] else 128
    trace = gs.read_trace(sys.argv[1]) if sys.argv[1:] else gs.generate_trace(nodes, 20, load=0.8, rng=0)
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8})
    seen, unseen = (trace[rows] for rows in np.array_split(np.argsort(trace.submit), 2))
    best = differential_evolution(
        cost, [(-3, 2)] * 2, (cluster, seen), maxiter=3, popsize=4, polish=False, rng=0
    )
    print(
        f"an hour of estimate costs {10 ** best.x[0]:.3g} hours of waiting, and a node {10 ** best.x[1]:.3g}"
    )
    orders = {"fifo": "fifo", "shortest": "shortest", "tuned": order_with(best.x)}
    rows = gs.compare(cluster, unseen, order=orders, windows=10).summary()
    for row in rows:
        low, high = row["intervals"]["mean_wait"]
        print(f"{row['label']:15} mean wait {row['mean_wait']:7,.0f} s ({low:,.0f} to {high:,.0f})")
