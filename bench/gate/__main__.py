"""Counts the instructions of the hot paths, and fails if they have grown. See docs/contributing.md."""

import argparse
import json
import os
import platform
import re
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gangsched as gs
from bench.gate.callgrind import HERE, Count, CountError, count
from bench.gate.work import WORK
from bench.ratios import table
from gangsched import _core

# How far each count may grow. Both are under 10%, which must trip the gate even after a small gain.
ALLOWED = Count(core=0.05, whole=0.08)
Counts = dict[str, dict[str, Count]]  # By form of the kernels, and then by work.


def compiler(binary: bytes) -> str:
    """From the note that it leaves in a module. One from clang also has GCC's, for the start-up files."""
    if found := re.search(rb"clang version (\d+)", binary):
        return f"clang {found[1].decode()}"
    if found := re.search(rb"GCC: \(([A-Za-z-]*)[^\0]*?\) (\d+\.\d+)", binary):
        return f"{found[1].decode()} GCC {found[2].decode()}".strip()
    return "an unknown compiler"


def build() -> str:
    """What decides the core's machine code. Python hands its own flags to the compiler, unless CFLAGS is set."""
    flags = os.environ.get("CFLAGS", sysconfig.get_config_var("CFLAGS") or "").split()
    flags = [flag for flag in flags if re.match(r"-[fm]|.*FORTIFY", flag) and "prefix-map" not in flag]
    parts = compiler(Path(_core.__file__).read_bytes()), platform.machine()
    return ", ".join([*parts, f"Python {sysconfig.get_python_version()}", *sorted(set(flags))])


def runtime() -> str:
    """What decides the code around the core."""
    return f"Python {sys.version}, numpy {version('numpy')}, {' '.join(platform.libc_ver())}"


def judge(now: Count, before: Count | None, same_runtime: bool) -> str:
    if before is None:
        return "FAILED: no baseline"
    if now.core > before.core * (1 + ALLOWED.core):
        return "FAILED: the core grew"
    if same_runtime and now.whole > before.whole * (1 + ALLOWED.whole):
        return "FAILED: the whole grew"
    return "ok: renew to keep the gain" if now.core < before.core * (1 - ALLOWED.core) else "ok"


def report(counts: Counts, baseline: dict[str, Any] | None) -> bool:
    """Prints the table, and returns whether the gate is passed."""
    rows, passed = [], True
    same_runtime = baseline is not None and baseline["runtime"] == runtime()
    for kernel, works in counts.items():
        saved = baseline["counts"].get(kernel) if baseline else None
        for name, now in works.items():
            before = Count(**saved[name]) if saved and name in saved else None
            verdict = judge(now, before, same_runtime) if saved else "not compared"
            passed &= not verdict.startswith("FAILED")
            core = f"{now.core / before.core - 1:+.1%}" if before else ""
            whole = f"{now.whole / before.whole - 1:+.1%}" if before and same_runtime else ""
            rows.append((name, kernel, f"{now.core:,.0f}", core, f"{now.whole:,.0f}", whole, verdict))
    print(table(("work", "kernels", "core", "change", "whole", "change", "verdict"), rows), end="")
    if baseline and not same_runtime:
        print(f"Only the core is compared. The whole was counted with {baseline['runtime']}.")
    if baseline and baseline["cython"] != version("Cython"):
        print(f"The baseline is from Cython {baseline['cython']}, and this is {version('Cython')}.")
    return passed


def main(arguments: list[str] | None = None) -> int:
    forms = [form for form in gs.show_config()["available_kernels"] if form != "avx512"]  # Valgrind lacks it.
    parser = argparse.ArgumentParser(prog="python -m bench.gate", description=__doc__)
    parser.add_argument("--renew", action="store_true", help="make these counts the baseline for this build")
    parser.add_argument("--baseline", type=Path, default=HERE / "baseline.json")
    parser.add_argument("--kernel", action="append", choices=forms, help="count only with these kernels")
    parser.add_argument("--work", action="append", choices=WORK, default=[], help="count only this work")
    options = parser.parse_args(arguments)
    if options.renew and (options.kernel or options.work) and options.baseline == HERE / "baseline.json":
        parser.error("the committed baseline is renewed whole: leave out --kernel and --work")
    try:
        baselines = json.loads(options.baseline.read_text()) if options.baseline.exists() else None
        if baselines is None and not options.renew:
            raise CountError(f"{options.baseline} does not exist")
        with ThreadPoolExecutor() as pool:
            forms = options.kernel or forms
            made = pool.map(lambda form: count(form, HERE / "work.py", *options.work), forms)
            counts = dict(zip(forms, made, strict=True))
    except (CountError, OSError, json.JSONDecodeError) as error:
        print(f"The gate could not run: {error}", file=sys.stderr)
        return 2
    baselines, key = baselines or {}, build()
    print(f"Instructions, built with {key}")
    passed = report(counts, baselines.get(key))
    if options.renew:
        plain = {
            form: {name: each._asdict() for name, each in works.items()} for form, works in counts.items()
        }
        baselines[key] = {"cython": version("Cython"), "runtime": runtime(), "counts": plain}
        options.baseline.write_text(json.dumps(baselines, indent=1, sort_keys=True) + "\n")
        print(f"Renewed {options.baseline}.")
        return 0
    if key not in baselines:
        print("There is no baseline for this build, so nothing was compared. `make baseline` adds one.")
    elif not passed:
        print(
            "The gate failed. If the work is meant to cost this much, run `make baseline` and commit the result."
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
