"""Whom a scheduler's jobs are charged to: the teams, limits and accounts that the core knows only by number."""

import math
from collections.abc import Collection, Iterable, Mapping

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import PRESENT
from gangsched._core import GROUP_LIMIT, RESOURCE_LIMIT, SchedulerBase
from gangsched._model.limit import Category, Limit
from gangsched._model.multifactor import Multifactor, with_parents
from gangsched._model.quantities import charge_unit, to_units
from gangsched._model.quota import Meter, Quota
from gangsched._scheduler.rules import Rules

# For each account: its usage now, and the usage, the stamp and the rate that core/scheduler/queue/fair_tree.pxd keeps.
Ledger = dict[str, tuple[float, float, float, float]]


class Scopes(SchedulerBase):
    _cluster: Cluster
    _rules: Rules
    _any_team: bool  # Whether a team needs no quota.
    _quotas: dict[str, Quota] | None
    _teams: dict[str, int]
    _meters: list[Meter]
    _groups: dict[tuple[Limit, Category], int]
    _categories: dict[Category, int]
    _category_list: list[Category]
    _accounts: dict[str, int]  # The root's name is empty.
    _parents: set[str]  # The accounts that are no leaves.

    def _open_scopes(self, teams: Iterable[str]) -> None:
        self._meters, self._groups, self._categories, self._category_list = [], {}, {}, []
        self._teams, self._accounts, self._parents = {}, {}, {""}
        if order := self._rules.multifactor:
            self._accounts[""] = self._add_account(-1, 1)
            for account, shares in order._accounts.items():
                self._open_account(account, shares)
            self._begin_usage(order.usage, math.nan)
        for team in teams:
            self._new_team(team)

    def _open_account(self, account: str, shares: float) -> None:
        if account not in self._accounts:
            self._parents.add(parent := account.rpartition("/")[0])
            self._accounts[account] = self._add_account(self._accounts[parent], shares)

    def _new_team(self, team: str) -> None:
        order = self._rules.multifactor
        if order and not order._settings["shares"]:
            for account in with_parents(team):
                self._open_account(account, 1)
        self._teams[team] = self._add_team(self._accounts.get(team, -1))

    def _team(self, team: str | None) -> int:
        if team is None:
            return -1
        if _checks.text("team", team) not in self._teams:
            if not self._any_team:
                raise ValueError(
                    f"unknown team {team!r}: there are quotas for {', '.join(self._teams) or 'none':.200}"
                )
            with self._cluster._recording("team", team, by=self):
                self._new_team(team)
        return self._teams[team]

    def _team_of_job(self, team: str | None) -> int:
        order = self._rules.multifactor
        listed = order is not None and team is not None and order._settings["shares"]
        if listed and (_checks.text("team", team) not in self._accounts or team in self._parents):
            raise ValueError(f"unknown account {team!r}: a job's team must be a leaf of the order's shares")
        return self._team(team)

    def _category(self, category: Category) -> int:
        if not any(category):
            return -1
        if category not in self._categories:
            order = self._rules.multifactor
            bonus = order._bonus(category) if order else 0.0
            groups = {(limit, each): 0 for limit in self._rules.limits if (each := limit._group_of(category))}
            if len(groups) > GROUP_LIMIT:
                raise ValueError(
                    f"a job can be under {GROUP_LIMIT} limits, but {len(groups)} cover {category}"
                )
            for group in groups:
                if group not in self._groups:
                    self._bind_group(group[0], len(self._groups))
                    self._groups[group] = len(self._groups)
            self._categories[category] = self._add_category(bonus, [self._groups[each] for each in groups])
            self._category_list.append(category)
        return self._categories[category]

    def _category_at(self, index: int) -> Category:
        return Category() if index < 0 else self._category_list[index]

    def _meters_for(self, quotas: Mapping[str, Quota], resources: Collection[str] = ()) -> list[Meter]:
        resources = resources or self._cluster._catalog.resources
        pools = (meter for quota in quotas.values() if quota._pools for meter in quota._meters if meter[0])
        meters = [("", name) for name in resources] + sorted({each for each in pools if each[1] in resources})
        if len(meters) > RESOURCE_LIMIT:
            raise ValueError(
                f"the cluster and the pools have {len(meters)} resources, over the limit of {RESOURCE_LIMIT}"
            )
        return meters

    def _bind_scopes(self) -> None:
        """To the cluster as it is now."""
        catalog, quotas = self._cluster._catalog, self._quotas or {}
        self._meters, pools = self._meters_for(quotas), []
        present, capacity = catalog.unpack(self._cluster._marks[PRESENT]), catalog.capacity[:, : catalog.size]
        for selector, name in self._meters[len(catalog.resources) :]:
            column = catalog.column(name)
            nodes = catalog.selected(selector) & present
            total = capacity[column, nodes].sum(dtype=float) * charge_unit(name)
            pools.append((column, catalog.pack(nodes), total))
        gone = capacity[:, ~present].sum(axis=1, dtype=float) * [
            charge_unit(name) for name in catalog.resources
        ]
        self._set_meters(
            -1 if catalog.gpu is None else catalog.column(catalog.gpu),
            (catalog.total_capacity - gone).tolist(),
            pools,
        )
        for team, quota in quotas.items():
            self._bind_quota(team, quota)
        for (limit, _), index in self._groups.items():
            self._bind_group(limit, index)
        if order := self._rules.multifactor:
            self._bind_weights(order)
        self._recount()

    def _bind_quota(self, team: str, quota: Quota) -> None:
        least, most, lent = map(quota._by_meter, ("_guaranteed", "_limit", "_lend"))
        fields = {
            "guarantee": [least.get(meter, -1) for meter in self._meters],
            "limit": [most.get(meter, -1) for meter in self._meters],
            "kept": [least.get(meter, 0) - lent[meter] if meter in lent else 0 for meter in self._meters],
            "max_jobs": -1 if quota.max_jobs is None else quota.max_jobs,
            "parent": -1 if quota.parent is None else self._teams[quota.parent],
            "weight": quota.weight,
        }
        self._set_quota(self._teams[team], fields)

    def _bind_group(self, limit: Limit, index: int) -> None:
        most = [-1 if pool else limit._resources.get(name, -1) for pool, name in self._meters]
        self._set_group(
            index, most, -1 if limit.max_jobs is None else limit.max_jobs, limit.max_backfill or 0
        )

    def _bind_weights(self, order: Multifactor) -> None:
        catalog = self._cluster._catalog
        billed = "cpu" if "cpu" in catalog.resources else catalog.gpu
        billing = order.billing or ({billed: 1} if billed else {})
        weights = {
            name: getattr(order, name) for name in ("age", "fair_share", "size", "max_age", "favor_small")
        }
        weights |= {"cpu": catalog.resources.get("cpu", -1), "nodes": len(self._cluster)}
        prices = [billing.get(name, 0) / to_units(name, 1) / charge_unit(name) for name in catalog.resources]
        self._set_weights(weights, order.half_life, float(not billing), prices)

    def _begin_usage(self, usage: Mapping[str, float], now: float) -> None:
        """With NaN for `now`, the usage is that of the first step."""
        below = dict.fromkeys(self._accounts, 0.0)
        for account in reversed(self._accounts):
            below[account] = max(below[account], usage.get(account, 0))
            if account:
                below[account.rpartition("/")[0]] += below[account]
        self._set_ledger(now, [(used, 0, 0) for used in below.values()])

    def _describe_usage(self, now: float) -> tuple[float | None, Ledger]:
        epoch, accounts = self._ledger(now)
        return epoch, dict(zip(self._accounts, accounts, strict=True))

    def _take_usage(self, order: object, epoch: float | None, ledger: Ledger, now: float) -> None:
        """From a scheduler that had that order. Under another one, only what the leaves have used carries over."""
        mine = self._rules.multifactor
        if mine and epoch is not None and mine == order and ledger.keys() == self._accounts.keys():
            self._set_ledger(epoch, [ledger[account][1:] for account in self._accounts])
        elif mine and epoch is not None:
            used = {account: ledger[account][0] for account in ledger if account not in self._parents}
            self._begin_usage(mine.usage | used, now)
        self._recount()
