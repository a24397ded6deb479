"""Columns and values whose plain reading would be wrong."""

import pytest

import gangsched as gs


@pytest.fixture
def read(tmp_path):
    def read(*lines, reader=gs.read_trace, **options):
        (path := tmp_path / "file").write_text("\n".join(lines) + "\n")
        return reader(path, **options)

    return read


@pytest.mark.parametrize(
    ("header", "asked", "gpus", "assumed"),
    [
        ("gpu_request", (4, 8), [8, 32], "each worker"),
        ("gpus", (1, 8), [2, 32], "each worker"),
        ("gpus", (4, 8), [4, 8], "the whole job"),
        ("total_gpus", (3, 8), [3, 8], "the whole job"),
    ],
)
def test_gpus_beside_workers(read, header, asked, gpus, assumed):
    trace = read(f"submit,runtime,workers,{header}", f"0,9,2,{asked[0]}", f"0,9,4,{asked[1]}")
    assert trace.gpus.tolist() == gpus
    assert assumed in trace.notes[0]


def test_other_requests_are_for_each_worker_too(read):
    trace = read("submit,runtime,workers,gpu_request,cpus", "0,9,4,2,5", "0,9,3,0.5,1", shares=True)
    fitted = gs.simulate(gs.Cluster.uniform(2, {"gpu": 8, "cpu": 64}), trace).trace.gang.tolist()
    assert fitted == [gs.Gang(1, {"gpu": 8, "cpu": 20}), gs.Gang(3, {"gpu": gs.Share(0.5), "cpu": 1})]


def test_a_job_on_one_node_takes_only_its_gpus(read):
    lines, cluster = ("submit,runtime,nodes,gpus", "0,9,1,4", "0,9,1,4"), gs.Cluster.uniform(1, {"gpu": 8})
    assert gs.simulate(cluster, read(*lines)).wait.tolist() == [0, 0]
    assert gs.simulate(cluster, read(*lines, columns={"nodes": "nodes"})).wait.tolist() == [0, 9]


def test_zero_means_never_only_among_unix_times(read):
    header = "time_submit,time_start,time_end,timelimit,nodes"
    trace = read(header, "1700000000,1700000010,1700000100,5,1", "1700000001,0,1700000500,5,1")
    assert (trace.runtime.tolist(), trace.estimate.tolist()) == ([90], [300])
    assert read(header, "0,0,100,5,1").runtime.tolist() == [100]


def test_a_job_that_has_not_ended_runs_to_the_end_of_the_log(read):
    trace = read("submit,start,end,nodes", "0,5,,1", "1,2,30,1", "70,,,1")
    assert trace.runtime.tolist() == [65, 28]
    assert "1 row was run to the end of the log" in " ".join(trace.notes)


def test_a_limit_that_nearly_every_job_outruns_is_questioned(read):
    lines = "submit,runtime,limit,nodes", "0,900,20,1", "0,3000,60,1"
    assert "--column estimate=limit:min" in read(*lines).notes[0]
    assert read(*lines, columns={"estimate": "limit:min"}).notes == ()


def test_further_fields_of_swf(read):
    row = "1 0 -1 100 4 -1 -1 4 200" + " -1" * 12
    assert read(row, row).notes == ("The rows have 21 fields, and those after SWF's 18 were not used.",)
    with pytest.raises(ValueError, match="row 2: an earlier row has 21 fields, but this has 20"):
        read(row, row[:-3])


def test_pbs_is_refused_by_name(read):
    with pytest.raises(ValueError, match="PBS"):
        read("05/06/2024 09:00:00;Q;7.head;queue=work")


@pytest.mark.parametrize(("flag", "free"), [("False", 3), ("TRUE", 0)])
def test_yaml_flags_in_any_case(read, flag, free):
    assert len(read(f"pools: [{{name: a, count: 3, cordoned: {flag}}}]", reader=gs.read_cluster).free) == free


def test_nan_is_not_a_number_of_cpus(read):
    with pytest.raises(ValueError, match="'cpu' must be a quantity"):
        read('{"pools": [{"count": 1, "cpu": NaN}]}', reader=gs.read_cluster)


def test_gpus_under_a_vendor_s_name_and_taint():
    name = "alibabacloud.com/gpu-count"
    cluster = gs.Cluster([gs.Node("a", {name: 8}, taints=[f"{name}=yes:NoSchedule"])])
    assert gs.simulate(cluster, gs.Trace([0, 0], [9, 9], gpus=[4, 4])).start.tolist() == [0, 0]
    assert gs.simulate(cluster, gs.Trace([0, 0], [9, 9], [1, 1])).start.tolist() == [0, 9]
