"""The release's pickles name its private modules. They load whole, wherever those classes now are."""

import json
import pickle
from pathlib import Path

import pytest

import gangsched as gs
from gangsched import fanout
from tests.release.changes import ABSENT, changes
from tests.release.values import use

FOLDER = Path(__file__).with_name("release_pickles")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_it_loads_whole_and_carries_on_alike(name):
    value, expected = pickle.loads((FOLDER / f"{name}.pickle").read_bytes()), EXPECTED[name]
    package = fanout if name == "fanout_result" or not hasattr(gs, expected["class"]) else gs
    assert isinstance(value, getattr(package, expected["class"], object))
    assert repr(value)
    again = pickle.loads(pickle.dumps(value))
    for each in (value, again):
        # A summary may gain keys.
        found = [change for change in changes(name, expected["use"], use(each)) if change.old is not ABSENT]
        assert not found, str(found[0])
