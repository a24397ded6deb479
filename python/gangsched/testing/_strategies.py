"""Small clusters and gangs, for hypothesis."""

from hypothesis import strategies as st

from gangsched import Cluster, Gang, Node, _checks

_MODELS = ("a100", "h100")


def clusters(max_nodes: int = 12) -> st.SearchStrategy[Cluster]:
    """Makes empty clusters whose nodes differ in their `gpu`, their `cpu`, their label `model` and their `rack`.

    Args:
        max_nodes: The most nodes in one.

    Returns:
        A hypothesis strategy.

    Examples:
        >>> from hypothesis import find
        >>> from gangsched import testing
        >>> len(find(testing.clusters(), lambda cluster: len(cluster) > 2))
        3
    """
    kinds = st.tuples(
        st.sampled_from([8, 4]), st.sampled_from([64, 16]), st.sampled_from(_MODELS), st.integers(0, 2)
    )
    return st.lists(kinds, min_size=1, max_size=_checks.integer("max_nodes", max_nodes, 1)).map(
        lambda drawn: Cluster(
            [
                Node(f"n{index}", {"gpu": gpu, "cpu": cpu}, labels={"model": model, "rack": f"r{rack}"})
                for index, (gpu, cpu, model, rack) in enumerate(drawn)
            ],
            topology=["rack"],
        )
    )


def gangs(max_size: int = 6) -> st.SearchStrategy[Gang]:
    """Makes gangs for `clusters`: of whole nodes or parts of them, elastic or not, with selectors and topology.

    Args:
        max_size: The most members in one.

    Returns:
        A hypothesis strategy.

    Examples:
        >>> from hypothesis import find
        >>> from gangsched import testing
        >>> find(testing.gangs(), lambda gang: gang.size > 2).size
        3
    """

    @st.composite
    def gang(draw: st.DrawFn) -> Gang:
        size, rule = (
            draw(st.integers(1, max_size)),
            draw(st.sampled_from(["", "", "within", "near", "spread"])),
        )
        requests: list[dict[str, int] | None] = [None, {"gpu": 4}, {"gpu": 2, "cpu": 12}]
        return Gang(
            size,
            draw(st.sampled_from(requests)),
            min_size=size - draw(st.integers(0, size - 1)) * draw(st.booleans()),
            selector=draw(st.sampled_from(["", "", *(f"model={model}" for model in _MODELS)])),
            within="rack" if rule == "within" else None,
            near="rack" if rule == "near" else None,
            spread="rack" if rule == "spread" else None,
        )

    _checks.integer("max_size", max_size, 1)
    return gang()
