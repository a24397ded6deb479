"""Draws the README's picture: python docs/examples/picture.py docs/images/backfill.png"""

import sys

from matplotlib.figure import Figure

import gangsched as gs
from gangsched import plot

cluster = gs.Cluster.uniform(512, {"gpu": 8})
trace = gs.generate_trace(nodes=512, days=7, rng=0)
results = {rule: gs.simulate(cluster, trace, backfill=rule) for rule in ("none", "easy")}
end = max(result.summary()["makespan"] for result in results.values())

figure = Figure(figsize=(9, 4.2), layout="constrained")
axes = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[3, 1])
# The plot drawn last sets the shared scale, so that is the one with the longer queue.
for (rule, result), (top, bottom) in reversed(list(zip(results.items(), axes.T, strict=True))):
    plot.queue_length(result, ax=bottom)
    title = f"backfill {rule}: mean wait {result.summary()['mean_wait'] / 3600:.1f} h"
    plot.nodes(result, end=end, ax=top).set(title=title, xlabel="")
figure.align_ylabels()
figure.savefig(sys.argv[1], dpi=100, pil_kwargs={"optimize": True})
