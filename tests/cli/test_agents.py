"""`gangsched fanout` and `simulate` with an audit log."""

import gzip
import json
import tracemalloc

import pytest

from gangsched.formats._usage import read_usage
from tests.support.audit import busy, dump, event, lines

POD = 7139  # In JSON.


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "audit.log"
    path.write_text(lines(busy()))
    return path


def report(cli, *arguments):
    status, out, err = cli("fanout", *arguments, "--json")
    assert status == 0, err
    document = json.loads(out)
    return {each["name"].partition(" ")[0]: each for each in document["agents"]}, " ".join(document["notes"])


def test_it_ranks_marks_and_projects(cli, log):
    agents, _ = report(cli, log, "--nodes", 1000)
    assert list(agents) == ["shipper", "poller", "kubelet"]
    assert [each["quadratic"] for each in agents.values()] == [True, False, False]
    shipper, kubelet = agents["shipper"], agents["kubelet"]
    assert shipper["bytes_per_second"] == pytest.approx(10 * 0.1 * POD)
    assert shipper["projected_bytes_per_second"] == pytest.approx(shipper["bytes_per_second"] * 100**2)
    assert kubelet["projected_bytes_per_second"] == pytest.approx(0.1 * 5120 * 100)
    assert [(w["scope"], w["watchers"], w["nodes"]) for w in shipper["watches"] + kubelet["watches"]] == [
        ("all", 10, 10),
        ("own_node", 10, 10),
    ]
    assert agents["poller"]["watches"][0]["relist_seconds"] == pytest.approx(100)
    left = {
        name: 1 - gain / shipper["projected_bytes_per_second"] for name, gain in shipper["remedies"].items()
    }
    assert left == pytest.approx(
        {"node_selector": 0.001, "relay": 0.005, "metadata_only": 3897 / POD, "protobuf": 5120 / POD}
    )


def test_a_dump_gives_the_sizes_and_what_a_selector_matches(cli, log, tmp_path):
    log.write_text(lines([*busy(), event("watch", "pods", 999, agent="few", query="labelSelector=app%3Da")]))
    assert "what these selectors match" in report(cli, log)[1]
    (tmp_path / "dump.json").write_text(dump())
    agents, _ = report(cli, tmp_path / "dump.json", log)
    assert agents["shipper"]["bytes_per_second"] == pytest.approx(2170, rel=0.01)
    assert agents["few"]["bytes_per_second"] == pytest.approx(agents["shipper"]["bytes_per_second"] / 10 / 4)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: "".join(sorted(text.splitlines(True), key=lambda line: "patch" in line)).encode(
            "utf-8-sig"
        ),
        lambda text: json.dumps(
            {"kind": "EventList", "items": list(map(json.loads, text.splitlines()))}
        ).encode(),
    ],
    ids=["gzip", "windows", "two servers' logs joined", "a webhook's batch"],
)
def test_a_log_as_people_save_it(cli, log, saved):
    clean = report(cli, log)[0]
    log.write_bytes(saved(log.read_text()))
    assert report(cli, log)[0] == clean


def test_refused_requests_and_dry_runs_cost_nothing(cli, log):
    clean = report(cli, log)[0]
    more = [event("watch", "secrets", 5, code=403), event("create", "pods", 5, query="dryRun=All")]
    log.write_text(lines(busy() + more))
    assert report(cli, log)[0] == clean


def test_a_cut_off_last_line_gets_a_note(cli, log):
    log.write_text(log.read_text()[:-40])
    agents, notes = report(cli, log)
    assert "is cut off" in notes
    assert agents["shipper"]["watches"][0]["watchers"] == 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines([event("get", "pods", 0), event("create", "pods", 1)]), "no watches and no lists"),
        (json.dumps(busy()[0], indent=2), "jq -c"),
        ('2026-01-01T00:00:00Z AUDIT: id="1" stage="ResponseComplete"\n', "legacy format"),
    ],
)
def test_a_useless_log_is_refused(cli, log, text, cause):
    log.write_text(text)
    status, out, err = cli("fanout", log)
    assert (status, out) == (2, "")
    assert cause in err


def test_text_from_the_log_stays_text(cli, log, tmp_path):
    log.write_text(lines(busy(shipper="[red]<b>\x1b]0;x\x07")))
    page = tmp_path / "report.html"
    for command in (
        ["fanout", log],
        ["simulate", "--generate", 0.1, "--nodes", 16, "--audit", log, "--report", page],
    ):
        status, out, err = cli(*command)
        assert status == 0, err
        assert "[red]<b>" in out
        assert "\x1b" not in out + err
    assert "[red]&lt;b&gt;" in page.read_text()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_writes(log):
    def peak(times):
        log.write_text(lines(busy()) + lines([event("patch", "pods", 5, name="p")]) * times)
        tracemalloc.start()
        read_usage([str(log)])
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(80_000) < 1.2 * peak(20_000)
