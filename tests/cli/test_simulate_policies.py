import json
import sys

import pytest

from tests.support.samples import ROOT
from tests.support.swf import row, write


@pytest.fixture
def simulate(cli, tmp_path, monkeypatch):
    """On two racks of two nodes, the third job starts at once only if the first two share a rack."""
    log = write(tmp_path, "; MaxProcs: 4", row(1, 0, 90, 1, 90), row(2, 0, 90, 1, 90), row(3, 0, 10, 2, 10))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda *options: cli("simulate", log, "--json", "--topology", "rack=2", *options)


@pytest.mark.parametrize(
    ("options", "wait"),
    [
        (["--within", "rack"], 0),
        (["--within", "rack", "--policy", "spread"], 30),
        (["--near", "rack", "--policy", "spread"], 0),
        (["--within", "rack", "--policy", f"{ROOT}/docs/examples/numpy_policy.py:fullest_rack"], 0),
        (["--gpus-per-node", 0], 0),
    ],
)
def test_topology_and_policy_decide_the_wait(simulate, options, wait):
    status, out, _ = simulate(*options)
    assert (status, json.loads(out)["started"], json.loads(out)["mean_wait"]) == (0, 3, wait)


def test_a_job_too_large_for_its_domain_is_noted(simulate):
    assert "1 of 3 jobs never started" in simulate("--within", "node")[2]


def test_the_seed_decides_a_random_replay(simulate):
    def outputs():
        return [simulate("--within", "rack", "--policy", "random", "--seed", seed)[1] for seed in range(12)]

    assert outputs() == outputs()
    assert len(set(outputs())) == 2


def test_a_policy_file_may_print_import_a_neighbour_and_use_dataclasses(simulate, tmp_path):
    (tmp_path / "policy_neighbour.py").write_text("WORD = 'sees'")
    (tmp_path / "my:policy.py").write_text("""\
from dataclasses import dataclass
from policy_neighbour import WORD
print("loading")
@dataclass
class Policy:
    resource: "str"
    def __call__(self, view):
        print(WORD, view.available(self.resource)[0], view.gang.near)
        return view.nodes % 2
odd = Policy("gpu")
if __name__ == "__main__":
    raise SystemExit(1)
""")
    status, out, err = simulate(
        "--policy", "my:policy.py:odd", "--within", "rack", "--near", "rack", "--gpus-per-node", 4
    )
    assert (status, json.loads(out)["mean_wait"]) == (0, 30)
    assert err.splitlines() == ["loading", *["sees 4 rack"] * 3]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"\ndef f(view:", "p.py, line 2: SyntaxError"),
        (b"\0\xff", "Error"),
        (b"import no_such_module", "p.py, line 1: ModuleNotFoundError"),
        (b"raise SystemExit(0)", "p.py, line 1: SystemExit"),
        (b"", "p.py defines no 'f'"),
        (b"f = 3", "p.py:f must be a function"),
        (b"def f(view):\n    return {}['key']", "p.py, line 2: KeyError: 'key'"),
        (b"def f(view):\n    return view.domain('row')", "p.py, line 2: ValueError: 'row' is not a level"),
        (b"def f(view): pass", "p.py: TypeError: the policy must return numbers"),
    ],
)
def test_a_bad_policy_file_gives_one_line(simulate, tmp_path, source, message):
    (tmp_path / "p.py").write_bytes(source)
    status, out, err = simulate("--policy", "p.py:f", "--jobs-out", "jobs.csv")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not (tmp_path / "jobs.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--policy", "bestfit"], "file.py:function, not 'bestfit'"),
        (["--policy", "p.py:"], "file.py:function"),
        (["--policy", "missing.py:f"], "missing.py: No such file"),
        (["--topology", "rack"], "'rack' is not a level and its nodes"),
        (["--topology", "rack=-2"], "'rack=-2'"),
        (["--topology", "rack=0"], "rack"),
        (["--topology", "rack=2,rack=1"], "twice"),
        (["--topology", "rack=2,block=4"], "coarse to fine"),
        (["--within", "block"], "--within 'block' is not a level"),
        (["--near", ""], "--near '' is not a level"),
        (["--seed", -1], "--seed"),
        (["--gpus-per-node", 2**70], "gpu"),
        (["--pod-by-pod", "--within", "rack"], "--pod-by-pod"),
        (["--pod-by-pod", "--policy", "spread"], "--pod-by-pod"),
    ],
)
def test_bad_options_give_one_line(simulate, options, message):
    status, out, err = simulate(*options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
