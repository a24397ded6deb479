"""The objects of one kind."""

from collections.abc import Callable
from typing import Generic, TypeVar

from gangsched.kube._objects.fields import Object

_K = TypeVar("_K")
_V = TypeVar("_V")


class Cache(dict[_K, _V], Generic[_K, _V]):
    """What `read` makes of each object, by `key_of`. It calls `on_change(key)` when that has changed."""

    def __init__(
        self,
        key_of: Callable[[Object], _K],
        read: Callable[[Object], _V],
        on_change: Callable[[_K], None] = lambda key: None,
    ) -> None:
        self._key_of, self._read, self._on_change = key_of, read, on_change
        self._keys: dict[str, _K] = {}
        self._latest: dict[
            _K, str
        ] = {}  # The uid that has each key. A list shows it before the old one goes.

    def set(self, uid: str, item: Object | None) -> None:
        if item is None:
            if self._latest.get(key := self._keys.pop(uid)) == uid:
                del self._latest[key], self[key]
                self._on_change(key)
            return
        key, value = self._key_of(item), self._read(item)
        self._keys[uid], self._latest[key] = key, uid
        if key not in self or self[key] != value:
            self[key] = value
            self._on_change(key)
