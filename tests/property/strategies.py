"""What hypothesis draws: few label values, so that gangs contend, and sizes that cross word edges."""

from hypothesis import strategies as st

from tests.reference.specs import GangSpec, NodeSpec, Requirement, Taint, Toleration

LABELS = {"model": ["a", "b", "c"], "gen": ["1", "2", "10", "x"], "spot": ["", "true"]}


def tuples(elements, low, high, **options):
    return st.lists(elements, min_size=low, max_size=high, **options).map(tuple)


def mostly(usual, rare):
    return st.sampled_from([usual, usual, usual, rare]).flatmap(lambda strategy: strategy)


def requirements_on(key):
    values, key = st.sampled_from([*LABELS[key], "unseen"]), st.just(key)
    return st.one_of(
        st.builds(Requirement, key, st.sampled_from(["!=", "=", "=="]), st.tuples(values)),
        st.builds(Requirement, key, st.sampled_from(["in", "notin"]), tuples(values.filter(bool), 1, 3)),
        st.builds(Requirement, key, st.sampled_from(["exists", "!"])),
        st.builds(Requirement, key, st.sampled_from("<>"), st.tuples(st.sampled_from(["1", "2", "9"]))),
    )


taint_keys = st.sampled_from(["team", "gpu"])
taint_values = st.sampled_from(["", "a", "b"])
effects = st.sampled_from(["NoSchedule", "NoExecute", "PreferNoSchedule"])
taints = tuples(
    st.builds(Taint, taint_keys, taint_values, effects), 0, 2, unique_by=lambda t: (t.key, t.effect)
)
tolerations = tuples(
    st.builds(Toleration, taint_keys, st.none() | taint_values, st.none() | effects) | st.just(Toleration()),
    0,
    2,
)
selectors = tuples(tuples(st.one_of([requirements_on(key) for key in LABELS]), 1, 2), 0, 2)

nodes = st.builds(
    NodeSpec,
    st.fixed_dictionaries({"gpu": st.sampled_from([8, 4, 0])}),
    st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in LABELS.items()}),
    mostly(st.just(()), taints),
)


def runs_of(nodes, counts, most):
    runs = st.lists(st.tuples(nodes, counts), min_size=1, max_size=most)
    return runs.map(lambda runs: [node for node, count in runs for _ in range(count)])


node_lists = runs_of(nodes, mostly(st.integers(1, 4), st.sampled_from([31, 63, 64, 65, 257])), 5)
sizes = mostly(st.integers(1, 5), st.sampled_from([8, 30, 63, 64, 65, 129, 256, 513]))
gangs = st.builds(GangSpec, sizes, selectors, tolerations)

# A queue is interesting when nearly every job can run, and jobs want overlapping parts of a small cluster.
pooled_nodes = st.lists(
    st.sampled_from([NodeSpec({"gpu": 8}, {"model": model}) for model in LABELS["model"]]),
    min_size=4,
    max_size=12,
)
pools = st.sampled_from(["ab", "bc", "ac", "a", "b", "c"]).map(
    lambda models: ((Requirement("model", "in", tuple(models)),),)
)
pooled_gangs = st.builds(GangSpec, st.integers(1, 5), st.just(()) | pools)
estimates = mostly(st.sampled_from([1, 2, 3, 5, 20]), st.none() | st.integers(0, 8))


def jobs(largest):
    """Rows of (submit, runtime, size, estimate), in no order, with many ties."""
    estimates = mostly(st.integers(0, 14), st.none())
    row = st.tuples(st.integers(0, 12), st.integers(0, 10), st.integers(1, largest), estimates)
    return st.lists(row, min_size=1, max_size=25)
