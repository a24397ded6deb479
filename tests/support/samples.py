"""Public traces and measurements, which are not part of the project. See docs/benchmarks.md."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("GANGSCHED_SAMPLES", ROOT.parent / "shared"))


def sample(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"needs the public sample {name}: set GANGSCHED_SAMPLES to the folder that holds it")
    return path
