"""Follows the ConfigMap, and keeps the last good one through a bad edit."""

from collections.abc import Mapping
from contextlib import suppress

from gangsched.kube._api import log
from gangsched.kube._objects.config import KEY, Config, ConfigMap, read_config
from gangsched.kube._objects.store import Store
from gangsched.kube._writing.status import Reporter


class Configuring:
    def __init__(self, store: Store, reporter: Reporter) -> None:
        self._store, self._reporter = store, reporter
        self.config, self.refused = Config(), False
        self._seen: ConfigMap | None = None
        self._good: str | None = None

    def _checked(self, data: Mapping[str, str]) -> Config:
        config, nodes = read_config(data), self._store.nodes.values()
        known = {name for node in nodes for name in node._units}
        for team, quota in config.quotas.items():
            if nodes and (unknown := {name for _, name in quota._meters} - known):
                raise ValueError(f"team {team!r}: no node has the resource {min(unknown)!r}")
        return config

    def _read(self, found: ConfigMap) -> None:
        if self._good is None and found.last_good is not None:
            with suppress(ValueError):
                self.config, self._good = read_config({KEY: found.last_good}), found.last_good
        if found.data == {KEY: self._good}:
            return
        try:
            self.config, self._good = self._checked(found.data), found.data.get(KEY, "")
        except ValueError as error:
            kept = "The defaults stay" if self._good is None else "The last good one stays"
            message = f"This edit is refused: {error}. {kept} in force."
            log.warning("ConfigMap %s: %s", found.name, message)
            self._reporter.tell(found, "ConfigRefused", message, warning=True)
        else:
            log.info("ConfigMap %s is in force", found.name)
            self._reporter.tell(found, "ConfigApplied", "This edit is in force.")

    def follow(self) -> None:
        found = next(iter(self._store.config_maps.values()), None)
        if found is self._seen:
            return
        if found is None:
            self.config, self._good = Config(), None
        elif self._seen is None or found.data != self._seen.data:
            self._read(found)
        if found is not None and self._good is not None and found.last_good != self._good:
            self._reporter.keep_config(found, self._good)
        self._seen = found
        self.refused = found is not None and found.data not in ({KEY: self._good}, {})
