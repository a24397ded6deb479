"""What the immutable value types share."""

from functools import partial
from typing import Any


class Value:
    """Compares by `_key`, and prints and pickles as the call that `_arguments` describes."""

    __slots__ = ()

    def _fill(self, **fields: object) -> None:
        if hasattr(self, next(iter(fields))):
            raise AttributeError(f"a {type(self).__name__} cannot be changed")
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        raise NotImplementedError

    def _key(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _maker(self) -> Any:
        return type(self)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, type(self)) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        arguments, options = self._arguments()
        return partial(self._maker(), **options), arguments

    def __repr__(self) -> str:
        arguments, options = self._arguments()
        shown = {name: value for name, value in options.items() if value or type(value) is int}
        parts = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in shown.items())]
        return f"{self._maker().__qualname__}({', '.join(parts)})"
