"""One side's process. It writes a line for each case: its name, its outcome and JSON, with tabs between them.

A part is a module with `cases(setting)`, which yields names and functions that return plain data. It may have
`prepare(setting)` too, which only the release runs, to write files that both sides then read.
"""

import faulthandler
import importlib
import json
import os
import pickle
import sys
import traceback
from pathlib import Path


def _check_origin(checkout):
    """With the wrong package on the path, a side would be compared with itself."""
    origin = Path(importlib.import_module("gangsched").__file__).resolve().parent
    if origin != (checkout / "python/gangsched").resolve():
        raise SystemExit(f"gangsched came from {origin}, not from {checkout}")


def _run(function):
    try:
        return "ok", json.dumps(function())
    except Exception:
        return "failed", json.dumps(traceback.format_exc())


def main(setting, checkout, part, action):
    # Whatever else is printed goes to the log.
    out = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    faulthandler.enable()
    faulthandler.dump_traceback_later(setting.case_seconds, exit=True)
    _check_origin(checkout)
    module = importlib.import_module(f"{setting.package}.{part}")
    if action == "run":
        for name, function in module.cases(setting):
            if setting.selects(case := f"{part}/{name}"):
                faulthandler.dump_traceback_later(setting.case_seconds, exit=True)
                outcome, text = ("ok", "null") if setting.names_only else _run(function)
                faulthandler.cancel_dump_traceback_later()  # Writing waits for the other side.
                print(case, outcome, text, sep="\t", file=out, flush=True)
    elif hasattr(module, "prepare"):
        (setting.inputs / part).mkdir(parents=True)
        module.prepare(setting)
    print("", "end", "null", sep="\t", file=out, flush=True)


if __name__ == "__main__":
    main(*pickle.loads(Path(sys.argv[1]).read_bytes()))
