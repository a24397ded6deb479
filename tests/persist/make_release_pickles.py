"""Writes release_pickles/: a pickle of each class, and in expected.json what each holds and does.

Only the release may run this. `make compare-release` builds it, and then:

    PYTHONPATH=build/release/af994c3/python .venv/bin/python -m tests.persist.make_release_pickles
"""

import json
import pickle
from pathlib import Path

import gangsched as gs
from tests.release.values import use, values

FOLDER = Path(__file__).with_name("release_pickles")


def main():
    if Path(gs.__file__).parents[2] == Path(__file__).parents[2]:
        raise SystemExit("This is the working tree's gangsched: put the release on PYTHONPATH.")
    lines = []
    for name, value in values().items():
        data = pickle.dumps(value, protocol=4)
        (FOLDER / f"{name}.pickle").write_bytes(data)
        expected = {"class": type(value).__name__, "use": use(pickle.loads(data))}
        lines.append(f'"{name}": {json.dumps(expected)}')
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
