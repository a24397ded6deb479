"""The Python half of libgangsched, which imports `CALLS`. docs/reference/library.md has the JSON that it reads."""

from types import SimpleNamespace

from gangsched import _C_API
from gangsched._core import library_table
from gangsched._library import methods, opening

CALLS = library_table(_C_API, SimpleNamespace(**vars(opening) | {"ask": methods.ask, "tell": methods.tell}))
