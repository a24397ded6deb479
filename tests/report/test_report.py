import base64
import io
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import pytest
from PIL import Image

import gangsched as gs
from gangsched._compare.comparison import FIGURES, Run
from gangsched._report import figures

NAME = '<script>alert("x")</script> $\\frac$ &amp; 研究'
CLUSTER = gs.Cluster.uniform(4, {"gpu": 8})
TRACE = gs.Trace([0, 0, 0], [3600, 3600, 1800], [3, 4, 1], team=[NAME, "b", ""])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = "|".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(figures, "png", lambda *_: b"")


def test_a_replay_makes_one_page_that_needs_nothing_else(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        gs.write_report(gs.simulate(CLUSTER, TRACE), tmp_path / "r.html", title=f"{NAME}\udcff", price=2)
        assert matplotlib.rcParams["text.usetex"]
    page = Page(tmp_path / "r.html")
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]
    assert "|mean wait|20.0 min|" in page.text
    assert "|GPU-hours|60.0|93.8%|" in page.text
    assert "|cost at 2 an hour|120.00|" in page.text
    assert "3 of 3 jobs have no estimate" in page.text
    assert {NAME, f"{NAME}\\udcff"} <= set(page.texts)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 4
    for image in images:
        kind, data = image["src"].split(",")
        assert kind == "data:image/png;base64"
        assert len(Image.open(io.BytesIO(base64.b64decode(data))).getcolors()) > 5
        assert image["alt"]


@pytest.mark.parametrize("jobs", [([], [], []), ([5], [0], [1]), ([0, 9], [10, 10], [99, 99])])
def test_a_replay_in_which_nothing_happens(jobs, tmp_path):
    gs.write_report(gs.simulate(gs.Cluster.uniform(2, {"cpu": 1}), gs.Trace(*jobs)), tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "Where the node-hours went" in page.texts
    assert "nan" not in page.text


def test_a_comparison_keeps_names_as_text_and_lists_failed_runs(tmp_path):
    def broken(view):
        raise RuntimeError("<b>no</b>")

    policies = {"plain": "best_fit", NAME: "first_fit", "broken": broken}
    gs.write_report(gs.compare(CLUSTER, TRACE, policy=policies, workers=1), tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert f"|2. policy {NAME}|20.0 min|" in page.text
    assert "|3. policy broken|1 of 1 runs failed|-|" in page.text
    assert any(text.startswith("policy broken: ") and "<b>no</b>" in text for text in page.texts)
    assert not {"script", "b"} & {tag for tag, _ in page.tags}


def test_only_a_difference_whose_interval_leaves_out_zero_gets_a_verdict(tmp_path, no_pictures):
    def run(backfill, seed, **given):
        hours = gs.simulate(CLUSTER, TRACE).gpu_hours()
        given = dict.fromkeys(FIGURES, 1.0) | given
        return Run(backfill, "fifo", "best_fit", None, seed, 0, figures=given, gpu_hours=hours, unit="GPU")

    runs = [run("none", seed, mean_wait=50 + seed) for seed in range(2)]
    runs += [run("easy", s, mean_wait=20 + s, median_wait=2 * s, utilization=0.75) for s in range(2)]
    gs.write_report(gs.Comparison(runs), tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text.replace("\N{MINUS SIGN}", "-")
    assert "|1. backfill none|50.5 s|50.0 s to 51.0 s|" in text
    assert "|against backfill none|-30.0 s|-30.0 s to -30.0 s|better|0 s|-1.0 s to +1.0 s|0 s|" in text
    assert "|-25.0 pt|-25.0 pt to -25.0 pt|worse|" in text


@pytest.mark.slow
def test_many_settings_with_long_names_are_all_in_the_tables(tmp_path):
    policies = {f"{'W' * 80} {number}": "first_fit" for number in range(10)}
    gs.write_report(gs.compare(CLUSTER, TRACE, policy=policies, workers=1), tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert f"|10. policy {'W' * 80} 9|20.0 min|" in page.text
    assert "Plots show the first 8 settings." in page.text
    assert [tag for tag, _ in page.tags].count("img") == 8 + 3


def test_a_comparison_in_which_every_run_failed(tmp_path):
    runs = [Run("easy", "fifo", "mine", None, seed, 0, error="broken") for seed in range(103)]
    gs.write_report(gs.Comparison(runs), tmp_path / "r.html")
    assert "seed 99: broken|And 3 more." in Page(tmp_path / "r.html").text


def test_a_failure_while_drawing_keeps_the_old_page(tmp_path, monkeypatch):
    (path := tmp_path / "r.html").write_text("old")
    monkeypatch.setattr(figures, "png", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gs.write_report(gs.simulate(CLUSTER, TRACE), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("command", ["simulate", "compare"])
class TestCommands:
    def test_report(self, command, cli, tmp_path, no_pictures):
        path = tmp_path / "r.html"
        assert cli(command, "--generate", 0.2, "--nodes", 16, "--report", path)[0] == 0
        page = Page(path)
        assert page.texts[1].startswith("0.2 generated days on 16 nodes")
        assert {"Nodes over time", "Waits by size", "Where the GPU-hours went"} <= set(page.texts)

    @pytest.mark.parametrize(
        ("path", "cause"),
        [
            ("no/r.html", "no/r.html: No such"),
            ("", "must name a file"),
            ("./t", "overwrite"),
            ("p.py", "overwrite"),
        ],
    )
    def test_a_bad_path_is_refused_before_the_trace_is_read(
        self, command, path, cause, cli, tmp_path, monkeypatch
    ):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "t").write_text("no trace")
        (tmp_path / "p.py").write_text("def f(view): ...")
        status, _, error = cli(command, "t", "--policy", "p.py:f", "--report", path)
        assert (status, len(list(tmp_path.iterdir()))) == (2, 2)
        assert cause in error

    def test_so_is_a_missing_extra(self, command, tmp_path):
        (tmp_path / "t").write_text("no trace")
        code = (
            "import sys; sys.modules['matplotlib'] = None; from gangsched.cli import main; sys.exit(main())"
        )
        arguments = [sys.executable, "-c", code, command, "t", "--report", "r.html"]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "gangsched[plot]" in done.stderr
        assert not (tmp_path / "r.html").exists()
