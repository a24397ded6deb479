"""The sample files through each reader, whether it is the right one or not: results, notes and errors."""

from functools import partial

import gangsched as gs
from tests.release.observe import attempt

READERS = {
    "traces": gs.read_trace,
    "clusters": gs.read_cluster,
    "faults": gs.read_faults,
    "services": gs.read_services,
    "capacity": lambda path: gs.capacity(5000, config=path),
    "saved": gs.load,
}
SAMPLE_FOLDERS = ("data", "cases/files", "slurm/samples", "kubernetes")
# Files that are read together, and options that change a reading.
CLUSTERS = (
    ("kubernetes/nodes.json", "kubernetes/pods.json"),
    ("slurm/samples/scontrol-node.txt", "slurm/samples/scontrol-topology.txt"),
    ("data/sites/micro/slurm.conf", "data/sites/micro/topology.conf"),
)
TRACE_OPTIONS = {
    "procs_per_node": {"procs_per_node": 4},
    "no-team": {"columns": {"team": ""}},
    "dayfirst-comma": {"dayfirst": True, "decimal": ","},
}
SHORT_BYTES = 200_000


def seeds(setting):
    return setting.release / "tests/fuzz/seeds"


def _files(setting):
    folders = {"seeds": seeds(setting)} | {name: setting.samples / name for name in SAMPLE_FOLDERS}
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not (setting.short and path.stat().st_size > SHORT_BYTES):
                yield f"{name}/{path.relative_to(folder)}", path


def cases(setting):
    for name, path in _files(setting):
        for kind, reader in READERS.items():
            yield f"{name}/as-{kind}", partial(attempt, reader, path)
        if "traces/" in name and path.stat().st_size <= SHORT_BYTES:
            for label, options in TRACE_OPTIONS.items():
                yield f"{name}/with-{label}", partial(attempt, gs.read_trace, path, **options)
    for names in CLUSTERS:
        paths = [setting.samples / name for name in names]
        if all(path.exists() for path in paths):
            yield f"{names[0]}/together", partial(attempt, gs.read_cluster, *paths)
