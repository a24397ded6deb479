"""Inputs that once gave an unclear error, or cost far more than their size."""

import gzip
import json
import tracemalloc
import unicodedata

import pytest

import gangsched as gs
from gangsched._persist import documents
from gangsched.formats.text import _documents, _text
from tests.fuzz.harnesses import SEEDS, attempt, run, sealed

LONG = "7" * 5000


def read_capacity(path):
    return gs.capacity(10, config=path)


def saved(change):
    document = json.loads((SEEDS / "saved" / "small.json").read_bytes())
    change(document)
    return sealed(json.dumps(document).encode()).decode()


@pytest.fixture
def refusal(tmp_path):
    def message(read, text):
        path = tmp_path / "input"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        assert attempt(read, path) is None
        with pytest.raises(ValueError, match="input") as caught:
            read(path)
        return str(caught.value)

    return message


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


UNCLEAR = [
    (gs.load, saved(lambda d: d.update({"a\nb\x1b": 1})), r"unknown field `a\nb\x1b`"),
    (gs.load, saved(lambda d: d["scheduler"].update(order=LONG)), "7 ... 7"),
    (gs.load, saved(lambda d: d["scheduler"]["jobs"][0].update(name=[2**256])), "over 256 bits"),
    (gs.read_cluster, '{"kind": "Node", "metadata": {"name": "\\ud800"}}', "half of a character"),
    (gs.read_faults, '[{"node": "\\udc9e", "start": 1}]', "half of a character"),
    (gs.read_trace, '[{"id": "\\uDC9E", "submit": 1, "runtime": 1, "nodes": 1}]', "half of a character"),
    (gs.read_cluster, f"count = {LONG}", "a number is over the limit of 4300 digits"),
    (gs.read_cluster, f"count: {LONG}", "a number is over the limit of 4300 digits"),
    (gs.read_faults, f'[{{"start": {LONG}}}]', "a number is over the limit of 4300 digits"),
    (gs.read_services, f"nodes = 0x{LONG}", "a number is over the limit of 4300 digits"),
    (gs.read_trace, "submit,runtime,gpus,memory\n0,1,1,99999999999GB", "row 2: 'memory' must be under 4 EiB"),
    (gs.read_trace, "submit,runtime,gpus,mem_gib\n0,1,1,1e308", "row 2: 'mem_gib' must be under 4 EiB"),
    (read_capacity, '{"teams": {"a\\nb": 1}}', r"teams.a\nb must be a mapping"),
    (read_capacity, "teams.a.egress_limit: 1", "teams.a.share is missing"),
]


@pytest.mark.parametrize(("read", "text", "cause"), UNCLEAR, ids=range(len(UNCLEAR)))
def test_a_refusal_is_one_short_line_that_names_the_file(refusal, read, text, cause):
    assert cause in refusal(read, text)


@pytest.mark.parametrize("name", ["selectors", "taints", "quantities", "nodesets", "hostlists"])
@pytest.mark.parametrize("text", [f"a:{LONG}[(", f"a:{LONG}", "\U000e0001" * 300 + "[( ="], ids=range(3))
def test_long_text_is_quoted_in_part(name, text):
    assert run(name, text.encode(), None) == (name == "selectors" and text == f"a:{LONG}")


def test_a_whole_surrogate_pair_is_a_character(tmp_path):
    (path := tmp_path / "input").write_text('{"names": "\\ud83d\\ude00", "gpu": 1}')
    assert gs.read_cluster(path).node(0).name == "\U0001f600"


def test_a_packed_line_over_the_limit_is_refused_without_being_held(refusal, monkeypatch, peak_bytes):
    monkeypatch.setattr(_documents, "MAX_CHARACTERS", 2**25)
    assert "over the limit of 33,554,432" in refusal(gs.read_cluster, gzip.compress(b"x" * 2**20) * 33)
    assert peak_bytes() < 2**24


def test_faults_are_counted_before_they_are_made(refusal, peak_bytes):
    message = refusal(gs.read_faults, "node,start,end\n" + "a[1-4000000],1,2\n" * 3)
    assert "row 4: the log is over the limit" in message
    assert peak_bytes() < 2**24


def test_short_rows_do_not_fill_a_wide_table(refusal):
    header = "name,gpu," + ",".join(f"c{i}" for i in range(2000))
    assert "1,000,000 missing cells" in refusal(gs.read_cluster, header + "\nn,1" * 1000)


def test_a_run_of_accents_is_composed_in_pieces(tmp_path, monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, s: lengths.append(len(s)) or normalize(form, s)
    )
    (path := tmp_path / "input").write_bytes(
        ("xe\u0301" * 1000 + "\n" + "\u0301\u0316" * 1000 + "\n").encode()
    )
    (block,) = _text.read_blocks(str(path))
    assert block.lines[0] == "x\xe9" * 1000
    assert sorted(block.lines[1]) == sorted("\u0301\u0316" * 1000)
    assert max(lengths) <= 512


def test_a_saved_file_is_measured_only_until_it_is_too_large(refusal, monkeypatch):
    monkeypatch.setattr(documents, "_MAX_ENTRIES", 100)
    seats = [[1, "0-999"], [1, "never parsed"]]
    text = saved(lambda d: d["cluster"]["placements"][0]["roles"][0].update(nodes=seats))
    assert "holds at most 100 " in refusal(gs.load, text)


def test_a_job_that_lost_none_of_its_own_nodes_saves_the_same_twice(tmp_path):
    text = saved(lambda d: d["scheduler"]["jobs"][0].update(lost="0"))
    assert run("saved", text.encode(), tmp_path / "input")
    assert b'"lost"' not in (tmp_path / "input").read_bytes()


def test_ranges_may_overlap_in_any_order():
    assert str(gs.NodeSet("8-9,2-3,0-5,4-6,1,8")) == "0-6,8-9"


def test_a_fault_log_whose_only_nodes_are_empty_lists(refusal):
    assert "has both a node and a start" in refusal(
        gs.read_faults, "host;start_h;duration\n,;1,5;2h\nb;;00:30:00\n"
    )


def test_a_fault_at_a_time_too_early_to_be_in_days(tmp_path):
    edges = [("fault_start", 1.5), ("fault_end", "-1e308")]
    records = [{"node_id": "a", "event_time": time, "event_type": edge} for edge, time in edges]
    run("faults", json.dumps(records).encode(), path := tmp_path / "input")
    faults = attempt(gs.read_faults, path)
    assert faults is None or faults.start.tolist() == [1.5]


def test_a_dump_with_an_item_that_is_no_object(refusal):
    dump = '{"apiVersion": "v1", "kind": "List", "items": ["pod"]}'
    assert "object" in refusal(lambda path: gs.capacity(10, files=[path]), dump)
