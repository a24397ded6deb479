"""The associations and QOS that sacctmgr lists, and the usage that sshare does.

An association is a user in an account. As a team, it is named by its path, such as "research/ml/u1".
https://slurm.schedmd.com/resource_limits.html
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from gangsched._model.limit import EACH, Limit
from gangsched._model.quantities import show_amounts
from gangsched._model.quota import Quota, TreeError, ancestors
from gangsched.formats.slurm import _values
from gangsched.formats.slurm._conf import Entry
from gangsched.formats.slurm._tables import Printed

ADVICE = "sacctmgr -P list associations format=Account,User,ParentName,Share,GrpTRES,GrpJobs,MaxJobs"
_READ = (
    "account",
    "user",
    "parentname",
    "parname",
    "name",
    "preempt",
    "grptres",
    "maxtrespu",
    "maxtresperuser",
)
_NOT_MODELLED = {
    "grptresmins": "GrpTRESMins",
    "grptresrunmins": "GrpTRESRunMins",
    "grpwall": "GrpWall",
    "grpjobsaccrue": "GrpJobsAccrue",
    "maxtrespa": "MaxTRESPerAccount",
    "maxjobspa": "MaxJobsPerAccount",
    "usagethres": "UsageThreshold",
}


def _jobs(entry: Entry, *keys: str) -> int | None:
    return _values.count(keys[0], text) if (text := entry.get(*keys)) else None


class Accounts:
    def __init__(self) -> None:
        self.qos: dict[str, Entry] = {}
        self.not_modelled: dict[str, None] = {}
        self._associations: dict[tuple[str, str], Entry] = {}  # By account and user, which may be empty.
        self._parents: dict[str, str | None] = {"root": None}
        self._paths: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._associations)

    @staticmethod
    def recognises(table: Printed) -> bool:
        keys = set(table.keys)
        of_qos = table.keys[:1] == ["name"] and bool(keys & {"priority", "grptres", "maxjobspu", "maxtrespu"})
        return of_qos or (
            "account" in keys and bool(keys & {"share", "fairshare", "rawshares", "parentname"})
        )

    def add(self, table: Printed) -> None:
        above: list[tuple[int, str]] = []
        for entry in table.entries():
            if cut := next((value for key in _READ if (value := entry.get(key)).endswith("+")), None):
                raise ValueError(f"{entry.where}: {cut!r} is cut short: run the command with -P")
            self.not_modelled |= {name: None for key, name in _NOT_MODELLED.items() if entry.get(key)}
            if "account" not in entry.fields:
                self.qos[entry.get("name")] = entry
                continue
            account, user, indent = (
                entry.fields["account"],
                entry.fields.get("user", ""),
                int(entry.fields["indent"]),
            )
            if not account or "/" in account + user:
                raise ValueError(f"{entry.where}: an association needs an account, and no name with a '/'")
            if not user:
                above = [each for each in above if each[0] < indent]
                if account != "root":
                    self._note_parent(
                        entry, account, above[-1][1] if above and "rawshares" in entry.fields else ""
                    )
                above.append((indent, account))
            if entry.get("partition"):
                self.not_modelled["associations by partition"] = None
            known = self._associations.setdefault((account, user), entry)
            if len({each.get("cluster") for each in (known, entry)} - {""}) > 1:
                raise ValueError(f"{entry.where}: these are of several clusters: add `where cluster=NAME`")
            self._associations[account, user] = known._replace(fields=entry.fields | known.fields)

    def _note_parent(self, entry: Entry, account: str, shown: str) -> None:
        if parent := entry.get("parentname", "parname") or shown:
            self._parents[account] = parent
        elif account not in self._parents:
            self._parents[account] = "root"
            self.not_modelled["the tree of accounts (add sacctmgr's ParentName)"] = None

    def _check(self) -> None:
        for (account, user), entry in self._associations.items():
            if account not in self._parents:
                if any(not other for _, other in self._associations):
                    raise ValueError(
                        f"{entry.where}: the user {user!r} is in the unknown account {account!r}"
                    )
                self._parents[account] = "root"
        for account in self._parents:
            try:
                path = [account, *ancestors(self._parents, account)][-2::-1]
            except TreeError as error:
                raise ValueError(f"{self._associations[str(error.team), ''].where}: {error}") from None
            self._paths[account] = "/".join(path)

    def team(self, account: str, user: str) -> str | None:
        """None if there is no such association."""
        if not self._paths:
            self._check()
        known = (account, user) in self._associations
        return "/".join(filter(None, (self._paths[account], user))) if known else None

    def _users(self) -> Iterator[tuple[str, Entry]]:
        for (account, user), entry in self._associations.items():
            if user:
                yield str(self.team(account, user)), entry

    def _in_use(self) -> dict[str, Entry]:
        """Each user's association, and the accounts above those. An account with no users has no rank."""
        found = dict(self._users())
        above = {team.rsplit("/", depth)[0] for team in found for depth in range(1, team.count("/") + 1)}
        for (account, user), entry in self._associations.items():
            if not user and (path := str(self.team(account, ""))) in above:
                if path in found:
                    raise ValueError(
                        f"{entry.where}: an account and a user beside it are both called {account!r}"
                    )
                found[path] = entry
        return dict(sorted(found.items()))

    def teams_of(self, accounts: set[str], users: set[str]) -> list[str]:
        """Those that are in one of the accounts and of one of the users, as far as any are named."""
        return [
            team
            for team, entry in self._users()
            if (not accounts or accounts & {*team.split("/")[:-1], "root"})
            and (not users or entry.get("user") in users)
        ]

    def _usage(self, entry: Entry) -> float:
        """sshare cuts RawUsage to an integer, so NormUsage's six digits say more while the total is small."""
        root, part = self._associations.get(("root", "")), entry.get("normusage")
        total = _values.count("RawUsage", root.get("rawusage") or "0") if root else 0
        if 0 < total < 10**6 and re.fullmatch(r"[01]\.[0-9]+", part):
            return float(part) * total
        return _values.count("RawUsage", entry.get("rawusage"))

    def shares(self) -> tuple[dict[str, float], dict[str, float]]:
        """And the usage."""
        shares, usage = {}, {}
        for team, entry in self._in_use().items():
            with entry.blamed():
                text = entry.get("rawshares", "share") or (
                    "" if "rawusage" in entry.fields else entry.get("fairshare")
                )
                if text == "parent":
                    self.not_modelled["Fairshare=parent"] = None
                shares[team] = 1.0 if text in ("", "parent") else float(_values.count("Share", text))
                if entry.get("user") and entry.get("rawusage"):
                    usage[team] = self._usage(entry)
        return shares, usage

    def _amounts(self, entry: Entry, *keys: str) -> dict[str, int]:
        for item in _values.items(text := entry.get(*keys)):
            if not _values.tres(item) or ":" in item:
                self.not_modelled[f"limits on {item.partition('=')[0]}"] = None
        return _values.tres(",".join(item for item in _values.items(text) if ":" not in item))

    def quotas(self, resources: set[str]) -> dict[str, Quota] | None:
        """Slurm's associations have limits, and no guarantees. sacctmgr shows the MaxJobs that a user inherits."""
        quotas, entries = {}, self._in_use()
        for team, entry in entries.items():
            with entry.blamed():
                most = {name: n for name, n in self._amounts(entry, "grptres").items() if name in resources}
                caps = _jobs(entry, "grpjobs"), _jobs(entry, "maxjobs") if entry.get("user") else None
                parent = team.rpartition("/")[0]
                quotas[team] = Quota(
                    limit=show_amounts(most),
                    max_jobs=min((each for each in caps if each is not None), default=None),
                    parent=parent if parent in entries else None,
                )
        return quotas if any(quota._holds_back for quota in quotas.values()) else None

    def limits(self, name: str, resources: set[str], **covered: Any) -> Iterator[Limit]:
        """Those of a QOS, on the jobs that are `covered`."""
        entry = self.qos[name]
        for user, amounts, jobs in (
            (None, ("grptres",), ("grpjobs",)),
            (EACH, ("maxtrespu", "maxtresperuser"), ("maxjobspu", "maxjobsperuser")),
        ):
            with entry.blamed():
                most = {key: n for key, n in self._amounts(entry, *amounts).items() if key in resources}
                cap = _jobs(entry, *jobs)
            if most or cap is not None:
                yield Limit(show_amounts(most), max_jobs=cap, user=user, **covered)

    def priorities(self) -> dict[str, float]:
        found = {}
        for name, entry in self.qos.items():
            with entry.blamed():
                found[name] = float(_values.count("Priority", entry.get("priority") or "0"))
                if entry.get("usagefactor").rstrip("0") not in ("", "1", "1."):
                    self.not_modelled["UsageFactor"] = None
        return found

    def preemption_ranks(self) -> dict[str, int]:
        """Each QOS ranks above all that it may preempt."""
        victims = {name: _values.items(entry.get("preempt")) for name, entry in self.qos.items()}
        ranks: dict[str, int] = {}
        try:
            for name in TopologicalSorter(victims).static_order():
                ranks[name] = max((ranks[each] + 1 for each in victims.get(name, ())), default=0)
        except CycleError as error:
            ring = error.args[1]
            raise ValueError(
                f"{self.qos[ring[0]].where}: these QOS preempt in a cycle: {', '.join(ring)}"
            ) from None
        return ranks
