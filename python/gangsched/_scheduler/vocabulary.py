"""The types of jobs' names, and the words that a scheduler answers with."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:  # Only from Python 3.13 can a TypeVar have a default.
    from typing_extensions import TypeVar

    Name = TypeVar("Name", bound=Hashable, default=Hashable)
    Name_co = TypeVar("Name_co", bound=Hashable, default=Hashable, covariant=True)
else:
    from typing import TypeVar

    Name, Name_co = TypeVar("Name", bound=Hashable), TypeVar("Name_co", bound=Hashable, covariant=True)

Kind: TypeAlias = Literal["start", "stop", "resize", "repair"]
Reason: TypeAlias = Literal["room", "failure", "preemption"]
State: TypeAlias = Literal["waiting", "held", "running", "stopping"]
