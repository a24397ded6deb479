"""Every six hours, tries each set of rules on a copy of the replay, and goes on with the best.

The copies know which jobs will come, so the result shows what foresight is worth. No live scheduler could have it.
"""

import numpy as np

import gangsched as gs

PERIOD, HORIZON = 6 * 3600, 24 * 3600
RULES = [
    {"order": order, "backfill": depth} for order in ("fifo", "shortest") for depth in ("easy", "greedy")
]


def waited(simulation, trace):
    """The sum of the squares of the waits so far, so that one long wait counts for more than many short ones."""
    started = np.fmin(simulation.result().start, simulation.now)
    return (np.maximum(started - trace.submit, 0) ** 2).sum()


def look_ahead(cluster, trace):
    simulation = gs.Simulation(cluster, trace)
    while not simulation.done:
        now = simulation.now
        costs = [waited(simulation.copy(**rules).run(until=now + HORIZON), trace) for rules in RULES]
        simulation = simulation.copy(**RULES[np.argmin(costs)]).run(until=now + PERIOD)
    return simulation.result()


if __name__ == "__main__":
    cluster, trace = gs.Cluster.uniform(256), gs.generate_trace(256, 30, load=0.8, rng=0)
    results = {" ".join(rules.values()): gs.simulate(cluster, trace, **rules) for rules in RULES}
    results["looking ahead"] = look_ahead(cluster, trace)
    hours = {name: np.sqrt(np.mean(result.wait**2)) / 3600 for name, result in results.items()}
    for name, wait in hours.items():
        print(f"{name:16} {wait:5.1f} hours, as a root mean square")
