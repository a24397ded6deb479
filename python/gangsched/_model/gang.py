"""What a job asks for."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from gangsched import _checks
from gangsched._core import GangBase
from gangsched._model.quantities import LARGEST, Quantity, parse_requests, show_amounts, show_requests
from gangsched._model.selectors import checked_selector, checked_taints
from gangsched._model.share import Share
from gangsched._model.value import Value

SIZE_LIMIT = 2**31 - 1
ROLE_LIMIT = 256
_OPTIONS = ("selector", "tolerations", "within", "near", "segment", "spread")
_NO_ROLES: Mapping[str, "Gang"] = MappingProxyType({})


def _level(name: str, level: object) -> str | None:
    return None if level is None else _checks.text(name, level)


def _segment(segment: object, size: int, min_size: int) -> tuple[str, int] | None:
    if segment is None:
        return None
    if not isinstance(segment, tuple | list) or len(segment) != 2:
        raise TypeError(f"segment must be a level and a size, such as ('rack', 8), not {segment!r}")
    members = _checks.integer("the size of a segment", segment[1], 1)
    for name, total in (("size", size), ("min_size", min_size)):
        if total % members:
            raise ValueError(f"a segment of {members} does not divide the gang's {name} of {total}")
    return _checks.text("the level of a segment", segment[0]), members


def _needs(requests: object, size: int) -> tuple[tuple[str, int], ...]:
    if requests is None:
        return ()
    needs = sorted(item for item in parse_requests(requests).items() if item[1])
    if not needs:
        raise ValueError(f"requests must ask for something, not {requests!r}; leave it out for whole nodes")
    for resource, amount in needs:
        if amount * size > LARGEST:
            shown = show_amounts({resource: amount})[resource]
            raise ValueError(f"requests of {shown} {resource!r} for each of {size} members overflow 64 bits")
    return tuple(needs)


class Gang(Value, GangBase):
    """What a job asks for: a number of identical members that start together or not at all.

    A gang is immutable and can be placed many times. All of the options combine, and each argument is also
    an attribute. For members that differ, use `Gang.of`.

    `within`, `near`, `segment` and `spread` name a level of the cluster's topology, or `"node"`. A domain is
    one group of nodes at a level, such as one rack.

    Args:
        size: The number of members, from 1 to 2**31 - 1.
        requests: The resources that each member takes, written as for a `Node`. Such members may share a
            node with each other and with other gangs. Without `requests`, each member takes a whole node.
            For a part of one GPU, give a `Share`.
        min_size: Makes the gang elastic: it takes as many members as fit, from `min_size` up to `size`.
        selector: The labels that a node must have: a mapping of exact values, or a Kubernetes selector.
            Separate its requirements with commas: `key`, `!key`, `key=value`, `key!=value`, `key in (a,b)`,
            `key notin (a,b)`, `key>8` and `key<8`. Separate alternatives with `||`. A node that lacks the
            label matches `!=` and `notin`.
        tolerations: The taints that it accepts, each as `key[=value][:Effect]`. A missing value or effect
            matches any, and `*` accepts every taint.
        within: Requires all members to be in one domain of this level.
        near: Prefers one domain of this level, then one of the level above, then several. It never causes
            a refusal.
        segment: A level and a number. `("rack", 8)` puts a multiple of 8 members in each rack that it uses.
            The number must divide both `size` and `min_size`.
        spread: Allows at most one member in each domain of this level.

    Attributes:
        roles: The gang of each role, for a gang made by `Gang.of`. Otherwise it is empty.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A size is out of range, `requests` asks for nothing or overflows 64 bits, the segment does
            not divide a size, or an amount, the selector or a toleration is malformed.

    Examples:
        >>> cluster = gs.Cluster.uniform(8, {"gpu": 8}, topology={"rack": 4})
        >>> cluster.place(gs.Gang(6, {"gpu": 2})).members.tolist()  # Four members fill a node.
        [0, 0, 0, 0, 1, 1]
        >>> print(cluster.place(gs.Gang(3, within="rack")).nodes)
        4-6
        >>> print(cluster.place(gs.Gang(8, min_size=2)).nodes)  # Only three nodes are still empty.
        2-3,7
    """

    __slots__ = ("_needs", "min_size", "roles", "size", *_OPTIONS)
    size: int
    min_size: int
    selector: str
    tolerations: tuple[str, ...]
    within: str | None
    near: str | None
    segment: tuple[str, int] | None
    spread: str | None
    roles: Mapping[str, "Gang"]
    _needs: tuple[tuple[str, int], ...]

    def __init__(
        self,
        size: int,
        requests: Mapping[str, Quantity | Share] | None = None,
        *,
        min_size: int | None = None,
        selector: str | Mapping[str, str] | None = None,
        tolerations: Iterable[str] = (),
        within: str | None = None,
        near: str | None = None,
        segment: tuple[str, int] | None = None,
        spread: str | None = None,
    ) -> None:
        size = _checks.integer("size", size, 1, SIZE_LIMIT)
        min_size = size if min_size is None else _checks.integer("min_size", min_size, 1, size)
        self._fill(
            size=size,
            min_size=min_size,
            _needs=_needs(requests, size),
            selector=checked_selector(selector),
            tolerations=checked_taints("toleration", tolerations),
            within=_level("within", within),
            near=_level("near", near),
            segment=_segment(segment, size, min_size),
            spread=_level("spread", spread),
            roles=_NO_ROLES,
        )

    @classmethod
    def of(cls, roles: Mapping[str, "Gang"], *, within: str | None = None, near: str | None = None) -> "Gang":
        """Makes one gang from several roles, such as a leader and its workers.

        Every role gets its `min_size` first. Then each elastic role, in the order given, grows as far as fits.

        If every role takes whole nodes and has no topology option of its own, a refusal is exact. Other roles
        need a search, which may give up: `Cluster.place` then returns None, and `Cluster.explain` says
        `"unknown"`. A role's own `near` may be ignored.

        Args:
            roles: The name and gang of each role, from 1 to 256 of them. Each keeps its own options.
            within: Requires the members of all roles to be in one domain of this level.
            near: Prefers the members of all roles to be in one domain of this level.

        Returns:
            A gang whose `size` and `min_size` are the sums over its roles.

        Raises:
            TypeError: `roles` is not a mapping from names to gangs.
            ValueError: There are no roles or too many, or a role has roles of its own.

        Examples:
            >>> gang = gs.Gang.of({"leader": gs.Gang(1, {"cpu": 4}), "workers": gs.Gang(8, min_size=2)})
            >>> placement = gs.Cluster.uniform(4, {"cpu": 96}).place(gang)
            >>> {role: len(members) for role, members in placement.roles.items()}
            {'leader': 1, 'workers': 3}
        """
        if not isinstance(roles, Mapping):
            raise TypeError(f"roles must map names to gangs, not {roles!r}")
        _checks.integer("the number of roles", len(roles), 1, ROLE_LIMIT)
        for name, role in roles.items():
            _checks.text("a role's name", name)
            if not isinstance(role, Gang):
                raise TypeError(f"role {name!r} must be a Gang, not {role!r}")
            if role.roles:
                raise ValueError(f"role {name!r} has roles of its own: list them all in one Gang.of")
        gang = cls.__new__(cls)
        gang._fill(
            size=_checks.integer("the size of all roles", sum(r.size for r in roles.values()), 1, SIZE_LIMIT),
            min_size=sum(role.min_size for role in roles.values()),
            _needs=(),
            selector="",
            tolerations=(),
            within=_level("within", within),
            near=_level("near", near),
            segment=None,
            spread=None,
            roles=MappingProxyType(dict(roles)),
        )
        return gang

    @property
    def requests(self) -> dict[str, Quantity | Share] | None:
        """The resources that each member takes. It is None for whole nodes, and for a gang of roles."""
        return show_requests(dict(self._needs)) or None

    def _parts(self) -> list["Gang"]:
        return list(self.roles.values()) or [self]

    @property
    def _has_share(self) -> bool:
        return any(amount < 0 for part in self._parts() for _, amount in part._needs)

    def _maker(self) -> Any:
        return Gang.of if self.roles else Gang

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if self.roles:
            return (dict(self.roles),), {"within": self.within, "near": self.near}
        options = {"min_size": self.min_size if self.min_size < self.size else None}
        options |= {name: getattr(self, name) for name in _OPTIONS}
        return (self.size, self.requests) if self._needs else (self.size,), options

    def _replace(self, **changes: Any) -> "Gang":
        """With other values for some of its options."""
        arguments, options = self._arguments()
        made: Gang = self._maker()(*arguments, **(options | changes))
        return made

    def _key(self) -> tuple[Any, ...]:
        where = self.selector, self.tolerations, self.within, self.near, self.segment, self.spread
        return self.size, self.min_size, self._needs, where, tuple(self.roles.items())
