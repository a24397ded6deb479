"""Presets, a cluster's own files, and ranges."""

from pathlib import Path

import pytest

import gangsched as gs
from gangsched._capacity.presets import PRESETS
from tests.support.audit import METRICS, busy, dump, lines


def values(result):
    return {name: each.value for name, each in result.coefficients.items() if each.source.startswith("your ")}


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_runs_out_of_routes_and_the_manual_has_each(preset):
    result, page = gs.capacity(2500, preset=preset), Path(__file__).parents[2] / "docs/reference/capacity.md"
    assert not result["address"].broken
    (row,) = (line for line in page.read_text().splitlines() if line.startswith(f"| `{preset}` |"))
    assert all(f"`{remedy}`" in row for remedy in result.remedies)
    assert f"{result.coefficients['etcd_quota'].value / 1e9:.1f} GB" in row


def test_the_defaults_point_to_the_presets(cli):
    assert "--preset: upstream, gke" in cli("capacity", "--nodes", 100)[1]
    assert "limit of aks is 5,000 nodes" in cli("capacity", "--nodes", 5001, "--preset", "aks")[2]
    assert "gke" in cli("capacity", "--nodes", 100, "--preset", "gk")[2]


def test_files_replace_assumptions_and_the_user_wins(tmp_path):
    log, objects, metrics = (tmp_path / name for name in "abc")
    log.write_text(lines(busy()))
    objects.write_text(dump())
    metrics.write_text(METRICS)
    assert values(gs.capacity(7500, files=[metrics])) == {
        "pods_per_node": 15,
        "heap_per_node": 10**7,
        "etcd_sync_seconds": 0.004,
    }
    result = gs.capacity(7500, preset="upstream", files=[log, objects], overrides={"pods_per_node": 9})
    found = values(result)
    assert (found["gpus_per_node"], found["etcd_other_writes_per_node"]) == (4, pytest.approx(0.01))
    assert found["watch_bytes_per_node_pair"] == pytest.approx(2170 / 10**2, rel=0.01)
    assert result.coefficients["pods_per_node"].value == 9
    alone = gs.capacity(7500, remedies=["slices"], overrides={"endpoints_cut_at": 1000})["watch"].value
    others = 7500 * (found["watch_bytes_per_node"] + 7500 * found["watch_bytes_per_node_pair"]) / 5
    assert result["watch"].value == pytest.approx(alone + others)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# TYPE up gauge\nup 1\n", "not an API server's metrics"),
        (METRICS + 'apiserver_storage_objects{resource="no', "row 10"),
        ('{"nodes": 3}', "not an audit log"),
    ],
)
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "file").write_text(text)
    with pytest.raises(ValueError, match=cause):
        gs.capacity(10, files=[tmp_path / "file"])


def test_a_range_narrows_to_nothing_as_numbers_are_given():
    heap = gs.capacity(7500)["heap"]
    assert (heap.breaks_between, heap.worth_measuring) == ((6858, 27429), "heap_limit")
    assert gs.capacity(7500, overrides={"heap_limit": "128GB"})["heap"].breaks_between is None
    for budget in gs.capacity(7500, preset="upstream").budgets:
        assert budget.breaks_between[0] <= budget.breaks_at_nodes <= budget.breaks_between[1]
