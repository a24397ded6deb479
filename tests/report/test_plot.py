import numpy as np
import pytest
from matplotlib.figure import Figure

import gangsched as gs
from gangsched import plot

CLUSTER = gs.Cluster.uniform(4, {"gpu": 8})
TRACE = gs.Trace([0, 0, 0], [50, 50, 25], [3, 4, 1])
RESULT = gs.simulate(CLUSTER, TRACE)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_nodes_between_two_times(ax):
    assert plot.nodes(RESULT, start=25, end=75, ax=ax) is ax
    assert ax.get_xlim() == (25, 75)
    empty = (np.asarray(ax.images[0].get_array()) == 255).all(axis=2)
    assert empty.sum(axis=0).tolist() == [1] * 500 + [0] * 500


def test_a_comparison_plots_as_its_results_do():
    rules = ["none", "easy"]
    results = {f"backfill {rule}": gs.simulate(CLUSTER, TRACE, backfill=rule) for rule in rules}
    for subject in results, gs.compare(CLUSTER, TRACE, backfill=rules, workers=1):
        waits, queue, held, hours = Figure().subplots(4)
        plot.waits_by_size(subject, ax=waits)
        assert [list(line.get_ydata()) for line in waits.lines] == [[100, 0, 50], [0, 0, 50]]
        assert [text.get_text() for text in waits.get_legend().get_texts()] == list(results)
        assert [step.get_data().values[0] for step in plot.queue_length(subject, ax=queue).patches] == [2, 1]
        assert [step.get_data().values[0] for step in plot.utilization(subject, ax=held).patches] == [0.75, 1]
        assert [bar.get_width() for bar in plot.gpu_hours(subject, ax=hours).containers[0]] == [0.75, 0.9375]


@pytest.mark.parametrize("draw", [plot.utilization, plot.queue_length, plot.waits_by_size, plot.gpu_hours])
def test_names_are_not_mathematics(draw, ax):
    names = ["$\\nonsense{$", "_hidden"]
    draw(dict.fromkeys(names, RESULT), ax=ax).figure.draw_without_rendering()
    labels = ax.get_yticklabels() if draw is plot.gpu_hours else ax.get_legend().get_texts()
    assert [label.get_text() for label in labels] == names


def test_bad_arguments(ax):
    with pytest.raises(ValueError, match="end must be after start, 9, not 3"):
        plot.nodes(RESULT, start=9, end=3, ax=ax)
    with pytest.raises(ValueError, match="statistic"):
        plot.waits_by_size(RESULT, statistic="p50", ax=ax)
    with pytest.raises(ValueError, match="no result"):
        plot.gpu_hours({}, ax=ax)
    with pytest.raises(TypeError, match="Result"):
        plot.utilization(TRACE, ax=ax)


def test_reservations_are_shaded():
    windows = [gs.Reservation("0-1", 1040, 1060), gs.Reservation(0, 1050, 1070)]
    result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([1000, 1099], [1, 1], [1, 1]), reservations=windows)
    top, *others = Figure().subplots(3)
    white = (plot.nodes(result, ax=top).images[0].get_array() == 255).all(axis=2)
    assert white[:, [300, 450, 650, 750]].tolist() == [[1, 0, 0, 1], [1, 0, 1, 1], [1] * 4, [1] * 4]
    for draw, ax in zip((plot.utilization, plot.queue_length), others, strict=True):
        shade = draw({"a": result, "b": result}, ax=ax).patches[-1]
        assert (shade.get_x(), shade.get_width()) == (40, 30)
