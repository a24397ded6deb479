"""Policies and orders named in text, as on a command line: a built-in name, or `file.py:function`."""

import hashlib
import os
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from gangsched._cluster.queue_view import Order
from gangsched._cluster.view import Policy
from gangsched._core import POLICIES, FragmentationBase
from gangsched._scheduler.rules import ORDERS, VICTIMS

BUILT_IN = {"order": ORDERS, "policy": tuple(POLICIES), "victims": VICTIMS}
_LOADING = threading.RLock()  # Loading changes sys.path, sys.modules and sys.stdout.


def _describe(path: str, error: BaseException) -> str:
    """One line that gives the last place in the file through which the error passed."""
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path
    ]
    cause = str(error)
    if isinstance(error, SyntaxError) and error.filename == path and error.lineno:
        lines, cause = [error.lineno], error.msg
    where = f"{path}, line {lines[-1]}" if lines else path
    return f"{where}: {type(error).__name__}{': ' if cause else ''}{cause}"


def describe_failure(error: BaseException, specs: Iterable[str]) -> str:
    """One line, which names the file and the line if the error came through one of these."""
    passed = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
    for path in (spec.rpartition(":")[0] for spec in specs):
        if path in passed:
            return _describe(path, error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


@contextmanager
def running_policy(*specs: str) -> Iterator[None]:
    """Surrounds a command's use of policies and orders.

    Whatever a file's code raises becomes a ValueError that names the file and the line. What it prints goes to
    standard error, and so stays out of the command's result.
    """
    paths = list(dict.fromkeys(spec.rpartition(":")[0] for spec in specs if ":" in spec))
    if not paths:
        yield
        return
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        passed = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
        culprit = next((path for path in paths if path in passed), " or ".join(paths))
        raise ValueError(_describe(culprit, error)) from error


def _neighbours(folder: str) -> dict[str, bytes]:
    """The source of each module that has been imported from the folder, by its path within that."""
    found = {}
    for name, module in sys.modules.copy().items():
        stem = name.replace(".", os.sep)
        for path in (f"{stem}.py", os.path.join(stem, "__init__.py")):
            file = Path(folder, path)
            if (
                isinstance(module, ModuleType)
                and vars(module).get("__file__") == str(file)
                and file.is_file()
            ):
                found[path] = file.read_bytes()
    return found


@dataclass(frozen=True, repr=False)
class Plugin:
    """A `file.py:function` with its source, so that it also loads on a machine that lacks the file."""

    spec: str
    what: str
    location: str
    source: bytes
    neighbours: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def open(cls, spec: str, what: str) -> "Plugin":
        path, _, name = spec.rpartition(":")
        if not path or not name.isidentifier():
            kind, names = {"order": "an order", "policy": "a policy"}.get(what, what), BUILT_IN[what]
            raise ValueError(f"{kind} must be one of {', '.join(names)} or file.py:function, not {spec!r}")
        with open(path, "rb") as file:
            return cls(spec, what, os.path.abspath(path), file.read())

    @classmethod
    def read(cls, spec: str, what: str) -> "Plugin":
        """Loads it once, which checks it and shows what it imports from its folder."""
        plugin = cls.open(spec, what)
        plugin.load()
        return replace(plugin, neighbours=_neighbours(os.path.dirname(plugin.location)))

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """Folders go last on the path, so that no neighbour hides an installed package."""
        folder = os.path.dirname(self.location)
        if all(os.path.exists(os.path.join(folder, path)) for path in self.neighbours):
            if folder not in sys.path:
                sys.path.append(folder)
            yield
            return
        with TemporaryDirectory() as copy:
            for path, source in self.neighbours.items():
                Path(copy, path).parent.mkdir(parents=True, exist_ok=True)
                Path(copy, path).write_bytes(source)
            sys.path.append(copy)
            try:
                yield
            finally:
                sys.path.remove(copy)
                for name, module in sys.modules.copy().items():  # A later task may bring other versions.
                    if isinstance(module, ModuleType) and str(vars(module).get("__file__")).startswith(copy):
                        del sys.modules[name]

    def load(self) -> Any:
        """Runs the file as a new module, which may import its neighbours."""
        path, _, name = self.spec.rpartition(":")
        module = ModuleType(f"gangsched_policy_{hashlib.sha256(os.fsencode(self.location)).hexdigest()[:16]}")
        module.__file__ = self.location
        with _LOADING, self._importing(), running_policy(self.spec):
            sys.modules[module.__name__] = module  # Dataclasses look their module up.
            exec(compile(self.source, path, "exec"), vars(module))
        if name not in vars(module):
            raise ValueError(f"{path} defines no {name!r}")
        rule, is_policy = vars(module)[name], self.what == "policy"
        compiled = FragmentationBase, getattr(sys.modules.get("scipy"), "LowLevelCallable", ())
        if callable(rule) or (is_policy and isinstance(rule, compiled)):
            return rule
        raise ValueError(
            f"{self.spec} must be a function{' or a scipy.LowLevelCallable' * is_policy}, not {rule!r:.80}"
        )


def load_order(spec: str) -> Order:
    order: Order = spec if spec in ORDERS else Plugin.open(spec, "order").load()
    return order


def load_victims(spec: str) -> Any:
    return spec if spec in VICTIMS else Plugin.open(spec, "victims").load()


def load_policy(spec: str) -> Policy:
    """Give other processes a Plugin, not the result."""
    policy: Policy = spec if spec in POLICIES else Plugin.open(spec, "policy").load()
    return policy
