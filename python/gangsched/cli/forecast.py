"""`gangsched forecast`."""

import math
from datetime import UTC, datetime
from typing import Any

import click

from gangsched._forecast.outlook import Expected, Outlook
from gangsched._report.wording import duration as spoken
from gangsched.cli.options import encoding_option
from gangsched.cli.output import json_option, note, print_json, print_lines
from gangsched.cli.reserving import Request, on_cluster, request
from gangsched.cli.values import duration
from gangsched.formats._site import site_of
from gangsched.formats._site_files import SiteFiles
from gangsched.formats.slurm import _queue, _requests, _values
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._errors import one_line_errors

NEW = "new"


def time_limit(text: str) -> float:
    """As sbatch takes it, or with a unit."""
    return duration(text) if text[-1:].isalpha() and text[:1].isdigit() else _values.duration("it", text)


def date(text: str) -> float:
    return _values.instant("it", text)


def _new_job(options: dict[str, Any]) -> _queue.QueuedJob:
    """It comes last in the queue."""
    size = options["size"]
    asked = _requests.Request(
        options["partition"] or "", size, size * options["cpus"], "", size * options["gpus"]
    )
    return _queue.QueuedJob("--size", NEW, NEW, 1, 0, False, asked, limit=options["time"])


def _date(seconds: float) -> str | None:
    if not abs(seconds) < 2e11:
        return None
    return datetime.fromtimestamp(round(seconds), UTC).replace(tzinfo=None).isoformat()


def _document(each: Expected, now: float) -> dict[str, Any]:
    job = each.job
    return {
        "job": job.name,
        "user": job.user or None,
        "partition": job.request.partition or None,
        "nodes": job.request.nodes,
        "wait": each.start,
        "start": _date(now + each.start),
        "slurm_start": _date(job.start),
        "reason": each.reason,
        "waits_for": each.words,
    }


def _print(jobs: list[dict[str, Any]], now: float) -> None:
    header = ["job", "user", "partition", "nodes", "starts in", "at", "Slurm expects", "it"]
    rows = [
        [
            *(job[key] or "" for key in ("job", "user", "partition")),
            f"{job['nodes']:,}",
            spoken(job["wait"]) if job["wait"] < math.inf else "-",
            job["start"] or "",
            job["slurm_start"] or "",
            job["waits_for"],
        ]
        for job in jobs
    ]
    click.echo(f"Expected starts from {_date(now)}, if no job comes and each runs to its time limit")
    print_lines(header, rows)


@one_line_errors
def _outlook(
    names: list[str], reserve: tuple[Request, ...], options: dict[str, Any]
) -> tuple[list[Expected], float, list[str]]:
    with decoding(options["encoding"]) as notes:
        files = SiteFiles(names)
    if files.queue is None:
        raise ValueError(f"no file has the queue: {_queue.ADVICE}")
    site = site_of(files.rules(), files.reservations, notes)
    now = options["now"] or max((job.seen for job in files.queue if not math.isnan(job.seen)), default=None)
    if now is None:
        now = datetime.now().replace(tzinfo=UTC).timestamp()
        notes.append("The queue shows no date, so it is taken to be of this moment: --now gives another.")
    jobs = [*files.queue, *([_new_job(options)] if options["size"] else [])]
    outlook = Outlook(site, jobs, now, on_cluster(reserve, site.cluster, now, zero=now))
    return outlook.expected(), now, list(dict.fromkeys([*site.notes, *notes, *outlook.notes(files.busy)]))


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--site", multiple=True, metavar="FILE", help="The site's files, as for simulate. They may be among FILE."
)
@click.option("--size", type=click.IntRange(1, 2**31 - 1), help="Answer for a new job of this many nodes.")
@click.option(
    "--time", type=time_limit, metavar="LIMIT", help="Its time limit: 4h, 4:00:00, or minutes as for sbatch."
)
@click.option("--partition", metavar="NAME", help="Its partition, if not the default one.")
@click.option(
    "--cpus", type=click.IntRange(0, 10**6), default=0, help="Its CPUs on each node, if it can share nodes."
)
@click.option("--gpus", type=click.IntRange(0, 10**6), default=0, help="Its GPUs on each node.")
@click.option(
    "--reserve",
    type=request,
    multiple=True,
    metavar="KEY=VALUE,...",
    help="A planned maintenance, as in nodes=all,start=2d,duration=4h. It may start from now, or at a date.",
)
@click.option("--now", type=date, metavar="DATE", help="When the queue was saved, if it does not show that.")
@encoding_option
@json_option
def forecast(
    files: tuple[str, ...], site: tuple[str, ...], reserve: tuple[Request, ...], as_json: bool, **options: Any
) -> None:
    """Say when each job in a Slurm queue is expected to start, and what it waits for.

    The files are the queue, from `scontrol show job`, `squeue --json` or `squeue -l`, and the nodes, from
    `scontrol show node` or `sinfo`.
    """
    if (options["size"] is None) != (options["time"] is None):
        raise ValueError("a new job needs both --size and --time")
    if options["size"] is None and (options["partition"] or options["cpus"] or options["gpus"]):
        raise ValueError("--partition, --cpus and --gpus describe a new job, so they need --size and --time")
    expected, now, notes = _outlook([*files, *site], reserve, options)
    for sentence in notes:
        note(sentence)
    jobs = [_document(each, now) for each in expected if not options["size"] or each.job.name == NEW]
    if as_json:
        print_json({"now": _date(now), "jobs": jobs, "notes": notes})
    else:
        _print(jobs, now)
