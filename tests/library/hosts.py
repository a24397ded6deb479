"""Builds the examples in docs/examples/library, each in the way that it says, against some installation."""

import os
import shlex

import gangsched as gs
from tests.support.samples import ROOT
from tests.support.tools import run, tool

EXAMPLES = ROOT / "docs/examples/library"
LANGUAGES = ("c", "c++", "go", "rust")


def config(python, *flags, **options):
    return run(python, "-m", "gangsched", "config", *flags, **options).strip()


def build(language, python, folder, source=EXAMPLES / "host.c"):
    host, away = folder / "host", {"cwd": folder}
    if language == "c":
        flags = shlex.split(config(python, "--cflags", "--libs", **away))
        run(tool("cc"), "-O2", "-Wall", "-Wextra", "-Werror", source, *flags, "-pthread", "-o", host)
    elif language == "c++":
        run(
            tool("cmake"),
            "-S",
            EXAMPLES,
            "-B",
            folder,
            f"-Dgangsched_DIR={config(python, '--cmakedir', **away)}",
        )
        run(tool("cmake"), "--build", folder)
    elif language == "go":
        found = {
            "PKG_CONFIG_PATH": config(python, "--pkgconfigdir", **away),
            "GOCACHE": str(folder / "cache"),
        }
        run(tool("go"), "build", "-buildvcs=false", "-o", host, cwd=EXAMPLES / "go", env=os.environ | found)
    else:
        flags = f"link-args={config(python, '--libs', **away)}"
        run(tool("rustc"), "--edition", "2021", EXAMPLES / "host.rs", "-C", flags, "-o", host)
    return host


def starts_in_python():
    scheduler, ends, lines = gs.Scheduler(gs.Cluster.uniform(64, topology={"rack": 8})), {}, []
    for job in range(100):
        gang = gs.Gang(1 + job * 7 % 16, near="rack")
        scheduler.submit(job, gang, estimate=10 + job % 5 * 10, submitted=job - 100)
    for now in range(0, 10_000, 10):
        for job in [job for job, end in ends.items() if end == now]:
            scheduler.finish(job)
        for decision in scheduler.step(now):
            ends[decision.job] = now + 10 + decision.job % 5 * 10
            lines.append(
                f"{now} job-{decision.job} {decision.placement.members[0]} {len(decision.placement)}\n"
            )
    assert len(lines) == 100
    return "".join(lines)
