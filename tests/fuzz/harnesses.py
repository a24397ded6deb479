"""A harness for each parser. It takes bytes and a scratch file, and returns whether the parser accepted them.

Anything that it raises is a finding. Nothing here needs atheris.
"""

import hashlib
import io
import math
import pickle
import re
import unicodedata
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

import gangsched as gs
from gangsched._journal import files
from gangsched._model.quantities import LARGEST, from_units, to_units
from gangsched._model.selectors import parse_selector, parse_taint
from gangsched._persist import documents
from gangsched.cli import main
from gangsched.formats.slurm._hostlist import expand
from tests.journal.busy import SAMPLE as JOURNAL

SEEDS = Path(__file__).with_name("seeds")
LONGEST_MESSAGE = 2000
# What Python, numpy and codecs say when a value that nobody checked reaches them.
_UNCLEAR = re.compile(
    "invalid literal for|could not convert|cannot convert|Exceeds the limit|values to unpack|codec can't"
    "|empty sequence|iterable argument is empty|unhashable type|not supported between|unsupported operand|object is not"
    "|could not be broadcast|math domain|is not in list|zip\\(\\) argument|substring not found|zero-size array"
)
_FORMS = {
    "in": "{} in ({})",
    "notin": "{} notin ({})",
    "exists": "{}",
    "absent": "!{}",
    "<": "{}<{}",
    ">": "{}>{}",
}


def _check_refusal(error, arguments):
    message = str(error)
    assert type(error) is ValueError, f"a stray {type(error).__name__}"
    assert len(message.splitlines()) == 1, "the message is not one line"
    assert not {"Cc", "Cs"} & set(map(unicodedata.category, message)), "the message has control characters"
    assert len(message) <= LONGEST_MESSAGE, "the message is too long"
    assert not _UNCLEAR.search(message), "the message is not ours"
    files = [str(each) for each in arguments if isinstance(each, Path)]
    assert all(file in message for file in files), "the message does not name the file"


def attempt(parse, *arguments, **options):
    """The result, or None after a clear refusal: one short line that can be printed, and that names the file."""
    try:
        return parse(*arguments, **options)
    except ValueError as error:
        _check_refusal(error, (*arguments, *options.values()))
        return None


def _text(data):
    """As a command's arguments are decoded."""
    return data.decode(errors="surrogateescape")


def _written(requirement):
    key, operator, values = requirement
    if values == ("",):
        return key + ("=" if operator == "in" else "!=")
    return _FORMS[operator].format(key, ",".join(values))


def selectors(data, path):
    if (gang := attempt(gs.Gang, 1, selector=_text(data))) is None:
        return False
    terms = parse_selector(gang.selector)
    assert parse_selector("||".join(",".join(map(_written, term)) for term in terms)) == terms
    labels = [{}, {"model": "h100", "rank": "7"}, {"model": "", "rank": "-x", "spot": "true"}]
    cluster = gs.Cluster([gs.Node(f"n{i}", labels=each) for i, each in enumerate(labels)])
    assert (cluster.explain(gang).verdict == "now") == (cluster.place(gang) is not None)
    return True


def taints(data, path):
    text = _text(data)
    gang, node = attempt(gs.Gang, 1, tolerations=[text]), attempt(gs.Node, "n", taints=[text])
    if node is not None:
        key, value, effect = taint = parse_taint(text)
        assert parse_taint(f"{key}={value}:{effect}") == taint
        assert gs.Cluster([node]).place(gang) is not None, "a taint does not tolerate itself"
    return gang is not None


def quantities(data, path):
    accepted = False
    for resource in ("cpu", "memory"):
        for value in (_text(data), *np.frombuffer(data[:8].ljust(8), "<f8").tolist()):
            if (units := attempt(to_units, resource, value)) is not None:
                assert 0 <= units <= LARGEST
                assert to_units(resource, from_units(resource, units)) == units
                accepted |= isinstance(value, str)
    return accepted


def nodesets(data, path):
    if (nodes := attempt(gs.NodeSet, _text(data))) is not None:
        assert gs.NodeSet(str(nodes)) == nodes == gs.NodeSet(nodes.to_array())
    return nodes is not None


def hostlists(data, path):
    if (names := attempt(expand, _text(data), 1000)) is not None:
        assert len(names) <= 1000
        assert expand(",".join(names), 1000) == names
    return names is not None


def traces(data, path):
    path.write_bytes(data)
    options = {"procs_per_node": 4, "dayfirst": True, "decimal": ","} if data.endswith(b"\n\n") else {}
    if (trace := attempt(gs.read_trace, path, **options)) is None:
        return False
    again = pickle.loads(pickle.dumps(trace.replace()))
    for column in ("submit", "runtime", "size", "estimate"):
        assert np.array_equal(getattr(trace, column), getattr(again, column), equal_nan=column == "estimate")
    assert trace.job_id.tolist() == again.job_id.tolist()
    return True


def faults(data, path):
    path.write_bytes(data)
    if (log := attempt(gs.read_faults, path)) is not None:
        assert ((log.start >= 0) & (log.end >= log.start)).all()
    return log is not None


def _saves_and_loads(subject, path):
    subject.check()
    gs.save(subject, path)
    first = path.read_bytes()
    gs.save(gs.load(path), path)
    assert path.read_bytes() == first, "it changed on being saved and loaded"


def clusters(data, path):
    path.write_bytes(data)
    if (cluster := attempt(gs.read_cluster, path)) is not None:
        _saves_and_loads(cluster, path)
    return cluster is not None


def sites(data, path):
    """Beside a good slurm.conf, unless it is one."""
    path.write_bytes(data)
    beside = [str(SEEDS / "sites" / "slurm.conf")] * (b"ClusterName" not in data)
    if (site := attempt(gs.read_site, *beside, str(path))) is None:  # The fault may be shown in either file.
        return False
    gs.simulate(site.cluster, gs.Trace([0], [1], [1]), **site.options)
    return True


def queues(data, path):
    path.write_bytes(data)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = main(["forecast", str(path), str(SEEDS / "sites" / "slurm.conf")])
    if status:
        _check_refusal(ValueError(errors.getvalue().removesuffix("\n")), ())
    return not status


def services(data, path):
    path.write_bytes(data)
    if (found := attempt(gs.read_services, path)) is not None:
        assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    return found is not None


def capacity(data, path):
    path.write_bytes(data)
    if (model := attempt(gs.capacity, 7500, config=path)) is not None:
        assert not any(math.isnan(budget.value) for budget in model.budgets)
    return model is not None


def usage(data, path):
    """An audit log, or a dump or a scrape beside a good one."""
    path.write_bytes(data)
    files = [str(path), *[str(SEEDS / "usage" / "audit.log")] * (b"auditID" not in data)]
    if (model := attempt(gs.capacity, 7500, files=files)) is not None:
        assert not any(math.isnan(budget.value) for budget in model.budgets)
    return model is not None


def sealed(body, version=1):
    """A saved file whose checksum is right."""
    return f"gangsched-state {version} {len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def saved(data, path):
    """Data that starts like JSON gets a right first line, so that the fuzzer gets behind the checksum."""
    files = [sealed(data, version) for version in (1, 4)] if data.startswith(b"{") else [data]
    return sum(_loads_and_steps(file, path) for file in files) > 0


def _loads_and_steps(data, path):
    path.write_bytes(data)
    if (subject := attempt(gs.load, path)) is None:
        return False
    _saves_and_loads(subject, path)
    if isinstance(subject, gs.Scheduler):
        now = max(subject._now, 0)
        for job in [None, *subject.running][:4]:
            if job is not None:
                subject.finish(job)
            subject.step(now)
            subject.check()
    return True


def journals(data, path):
    """The data is the records after the sample's first, each ended by 0xfe 0xfd. They get right checksums."""
    sample = JOURNAL.read_bytes()
    first = len(files.FIRST_LINE) + 12 + int.from_bytes(sample[len(files.FIRST_LINE) :][:4], "little")
    path.write_bytes(
        sample[:first] + b"".join(map(files.framed, data.removesuffix(b"\xfe\xfd").split(b"\xfe\xfd")))
    )
    if (scheduler := attempt(gs.load, path)) is None:
        return False
    scheduler.close()
    return _loads_and_steps(sealed(documents.encode(scheduler.cluster, scheduler), 4), path)


_ALL = selectors, taints, quantities, nodesets, hostlists, traces, faults, clusters, services, capacity, saved
_ALL += sites, queues, usage, journals
HARNESSES = {harness.__name__: harness for harness in _ALL}


def run(name, data, path):
    with warnings.catch_warnings(action="error"):
        return HARNESSES[name](data, path)


def seeds(name):
    """A folder has a seed in each file, and a file has one on each line."""
    if (SEEDS / name).is_dir():
        return [file.read_bytes() for file in sorted((SEEDS / name).iterdir())]
    return (SEEDS / f"{name}.txt").read_bytes().splitlines()
