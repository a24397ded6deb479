"""A site's own files, and its log."""

import json
from pathlib import Path

import pytest

import gangsched as gs
from gangsched.cli import main
from tests.fuzz.harnesses import SEEDS

SITE = SEEDS / "sites"
CONF = SITE / "slurm.conf"
HEADER = "JobID|User|Account|Partition|QOS|Submit|Start|Elapsed|Timelimit|NNodes|NCPUS|ReqMem|AllocTRES|"
HEADER += "NodeList|State\n"
AT = "2024-01-31T08:00:00"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text)
    return name


def log(*rows):
    """Each row is the user and account, the partition and QOS, and the fields from Timelimit to NodeList."""
    lines = [
        f"{i}|{who}|{where}|{AT}|{AT}|01:00:00|{rest}|COMPLETED\n"
        for i, (who, where, rest) in enumerate(rows)
    ]
    return write("sacct.txt", HEADER + "".join(lines))


def test_the_files_give_nodes_and_rules_in_any_order():
    files = sorted(SITE.iterdir())
    site, other = gs.read_site(*files), gs.read_site(*reversed(files))
    assert site.options == other.options
    node = site.cluster.node("g1")
    assert node.resources == {"cpu": 8, "memory": 2**34, "gpu": 4}
    assert {"partition/gpu", "partition/whole", "feature/new"} <= node.labels.keys()
    assert (node.labels["model"], node.labels["switch"], site.cluster.node("c2").resources["gpu"]) == (
        "a100",
        "s2",
        2,
    )
    options, order = site.options, site.options["order"]
    assert (options["backfill"], options["preemption"], options["min_runtime"]) == (50, True, 600)
    assert (order.max_age, order.qos_priorities) == (2 * 86400, {"normal": 10, "high": 40})
    assert order.shares == {
        "root": 1,
        "research": 60,
        "research/ml": 3,
        "research/ml/u1": 2,
        "research/ml/u2": 1,
    }
    assert options["quotas"]["research"] == gs.Quota(limit={"gpu": 6})
    assert options["quotas"]["research/ml/u1"] == gs.Quota(max_jobs=2, parent="research/ml")
    assert options["limits"] == [
        gs.Limit({"cpu": 16}, qos="high"),
        gs.Limit(max_jobs=1, user="*", qos="high"),
        gs.Limit(max_backfill=5, user="*"),
    ]
    assert options["reservations"] == {"upgrade": gs.Reservation(gs.NodeSet("2-3"), 1706774400, 1706788800)}
    assert site.notes[-1] == "Not modelled: bf_window, the reservation flag WEEKLY, limits on node."


def test_what_scontrol_shows_is_the_same_site():
    shown = write("config.txt", "Configuration data as of 2024-01-31T08:00:00\nPriorityWeightAge       = 7\n"
        "SchedulerParameters = bf_max_job_test=9\n"
        "PriorityFlags = \nPreemptType = (null)\nSelectType = select/linear\n\n"
        "Cgroup Support Configuration:\nAllowedRAMSpace = 100.0%\n\nSlurmctld(primary) at head is UP\n")  # fmt: skip
    parts = write(
        "p.txt", "PartitionName=a\n   Default=YES QoS=N/A\n   Nodes=n[1-3]\n   State=UP TotalNodes=3\n"
    )
    site = gs.read_site(shown, parts)
    assert (len(site.cluster), site.options["order"].age, site.options["backfill"]) == (3, 7, 9)


@pytest.mark.parametrize("separator", ["\t", ";", ",", '","'])
def test_a_list_that_a_spreadsheet_has_saved_is_the_same(separator):
    edge = separator[:-2]
    rows = [
        edge + row.replace("|", separator) + edge
        for row in (SITE / "associations.txt").read_text().splitlines()
    ]
    saved = write("saved.csv", "\r\n".join([*rows, edge + separator * 6 + edge]))
    assert gs.read_site(CONF, saved).options == gs.read_site(CONF, SITE / "associations.txt").options


def test_sshare_gives_the_tree_and_the_usage():
    rows = "root|||100|", " a||3|99|0.99", "  a|u|1|99|0.995", "  b||1|0|0", "   b|v|1|0|0.005"
    path = write("sshare.txt", "\n".join(["Account|User|RawShares|RawUsage|NormUsage", *rows]))
    order = gs.read_site(CONF, path).options["order"]
    assert (order.shares, order.usage) == (
        {"a": 3, "a/u": 1, "a/b": 1, "a/b/v": 1},
        {"a/u": 99.5, "a/b/v": 0.5},
    )


@pytest.mark.parametrize("true", ["True", "TRUE", "yes"])
def test_the_default_topology_is_found_however_true_is_spelt(true):
    text = (SITE / "topology.yaml").read_text().replace("default: true", f"default: {true}")
    assert gs.read_site(CONF, write("topology.yaml", text)).cluster.topology == ("spine", "switch")


def test_accounts_without_users_give_no_shares():
    path = write("accounts.txt", "Account|User|ParentName|Share\nroot|||1\na||root|1\n")
    assert gs.read_site(CONF, path).options["order"].shares == {}


def test_jobs_take_what_the_site_gave_them():
    path = log(
        ("u1|ml", "cpu|normal", "30:00|1|2|3Gc||c1"),
        ("u1|ml", "cpu|normal", "Partition_Limit|2|6|||c[1-2]"),
        ("u2|ml", "gpu|high", "30:00|2|4|0n|cpu=4,mem=8G,gres/gpu=4|g[1-2]"),
        ("u2|ml", "whole|normal", "30:00|1|1|||c1"),
    )
    trace = gs.read_trace(path, site=gs.read_site(CONF, SITE / "associations.txt"))
    assert trace.gang.tolist() == [
        gs.Gang(1, {"cpu": 2, "memory": "6Gi"}, selector="partition/cpu"),
        gs.Gang(2, {"cpu": 3, "memory": "3Gi"}, selector="partition/cpu", spread="node"),
        gs.Gang(2, {"cpu": 2, "memory": "4Gi", "gpu": 2}, selector="partition/gpu", spread="node"),
        gs.Gang(1),
    ]
    assert (trace.team[0], trace.estimate[1]) == ("research/ml/u1", 86400)
    assert (trace.priority.tolist(), trace.preemptible.tolist()) == ([0, 0, 1, 0], [True, True, False, True])


def test_includes_are_found_beside_the_file_and_read_once():
    write("nodes-demo.conf", "NodeName=n[1-2]\n")
    main_file = write(
        "slurm.conf", "ClusterName=demo\nNodeName=DEFAULT CPUs=6\ninclude /etc/slurm/nodes-%c.conf\n"
    )
    assert gs.read_site("nodes-demo.conf", main_file).cluster.node("n2").resources == {"cpu": 6}
    assert len(gs.read_cluster(main_file)) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ClusterName=x\nInclude bad\n", "bad, row 2: the includes form a cycle: bad includes bad"),
        ("\nInclude gone.conf\n", "bad, row 2: the included file 'gone.conf' is not there"),
        ("PartitionName=p Nodes=c[1-3]\n", "bad, row 1: the partition 'p' has the unknown node 'c3'"),
        ("ClusterName=x\nNodeName=z CPUs=many\n", "bad, row 2: cpus must be a whole number"),
        ("NodeName=a b CPUs=2\n", "bad, row 1: 'b' is not KEY=VALUE"),
        ("ReservationName= StartTime=2024-01-01T00:00:00\n", "bad, row 1: a reservation needs a name"),
        ("PriorityMaxAge=soon\n", "bad, row 1: prioritymaxage must be a time"),
        ("ClusterName=x\nwhat is this\n", "bad, row 2: 'what is this' is not KEY=VALUE"),
        ("Account|User|ParentName|Share\na||b|1\nb||a|1\na|u||1\n", "bad, row 3: the parents form a cycle"),
        (
            "Account|User|ParentName|Share\na||b|1\na|u||1\n",
            "bad, row 2: the parent of 'a' is 'b', which is not",
        ),
        (
            "Account|User|ParentName|Share\na||root|1\nb|u||1\n",
            "bad, row 3: the user 'u' is in the unknown account",
        ),
        (
            "Account User Share\n------- ---- -----\nresear+    u     1\n",
            "bad, row 3: 'resear.' is cut short",
        ),
        ("REASON USER TIMESTAMP NODELIST\nfan root 2024-01-31T08:00:00 c1\n", "scontrol show node"),
    ],
)
def test_a_fault_is_given_with_its_file_and_row(text, cause):
    with pytest.raises(ValueError, match=cause):
        gs.read_site(CONF, write("bad", text))


@pytest.mark.parametrize(
    ("who", "where", "cause"),
    [
        ("u1|other", "cpu|normal", "unknown account 'other'"),
        ("u9|ml", "cpu|normal", "unknown user 'u9' in the account 'ml'"),
        ("u1|ml", "old|normal", "unknown partition 'old': the site has cpu, gpu, whole"),
        ("u1|ml", "cpu|gold", "unknown QOS 'gold'"),
    ],
)
def test_an_unknown_name_in_the_log_is_given_with_its_row(who, where, cause):
    path = log(("u1|ml", "cpu|normal", "10|1|1|||c1"), (who, where, "10|1|1|||c1"))
    with pytest.raises(ValueError, match=f"sacct.txt, row 3: {cause}"):
        gs.read_trace(path, site=gs.read_site(*SITE.iterdir()))


def run(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_takes_the_sites_rules_unless_a_flag_replaces_them(capsys):
    path = log(*[("u1|ml", "cpu|normal", "60|1|2|||c1")] * 3, ("u2|ml", "gpu|normal", "60|1|2|||g1"))
    site = "--site", CONF, SITE / "associations.txt"
    figures = run(capsys, "simulate", path, *site)["versus_recorded"]
    assert figures["by_partition"]["cpu"]["mean_wait"] == [0, 1200]  # Only two of a user's jobs run at once.
    assert run(capsys, "simulate", path, *site, "--quota", "research/ml/u1:cpu=2")["mean_wait"] == 0
    rows = run(capsys, "compare", path, *site, "--order", "multifactor,fifo", "--workers", "1")["summary"]
    assert [row["mean_wait"] for row in rows] == [900, 900]


def test_a_log_alone_gives_its_nodes_and_partitions(capsys):
    path = log(*[("u|a", "p|q", "60|1|4|||n1")] * 2, ("u|a", "r|q", "60|2|2|||m[1-2]"))
    assert main(["simulate", path, "--json"]) == 0
    out, notes = capsys.readouterr()
    assert (json.loads(out)["nodes"], json.loads(out)["mean_wait"]) == (3, 0)
    assert "3 nodes and 2 partitions are inferred" in notes


def test_nodes_are_read_from_json():
    node = {"name": "n1", "cpus": 8, "real_memory": 1024, "gres": "gpu:2", "partitions": ["p"]}
    nodes = [node | {"state": ["IDLE", "DRAIN"]}, node | {"name": "n2", "state": "idle", "state_flags": []}]
    cluster = gs.read_cluster(write("nodes.json", json.dumps({"meta": {}, "nodes": nodes})))
    assert (list(cluster.free), cluster.node("n2").resources["gpu"]) == ([1], 2)


def test_a_queue_is_no_log():
    with pytest.raises(ValueError, match=r"gangsched forecast.*sacct"):
        gs.read_trace(SEEDS / "queues" / "squeue-l.txt")
