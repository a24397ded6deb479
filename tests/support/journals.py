"""Looking into a journal that is in use."""

import json
import shutil
import tempfile
from pathlib import Path

import gangsched as gs
from gangsched._persist import documents


def state_of(scheduler):
    """All that a saved file has, but for what a journal does not promise."""
    with scheduler.cluster._writing():
        document = json.loads(documents.encode(scheduler.cluster, scheduler))
    del document["scheduler"]["settled_until"]
    for job in document["scheduler"]["jobs"]:
        job.pop("rank", None)
    return document


def recovered(path, like=None):
    """From a copy of the file. It has the functions of the scheduler `like`, and keeps no journal."""
    rules = like._rules.functions if like else {}
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(path, Path(folder, "journal"))
        scheduler = gs.load(
            copy, **{name: rule for name, rule in rules.items() if not isinstance(rule, str | gs.Multifactor)}
        )
        scheduler.close()
    return scheduler
