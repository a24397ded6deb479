"""Label selectors, taints and tolerations: their syntax, and what they match."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

# Looser than Kubernetes' names, so that labels from other systems can be selected too.
_WORD = r"[^\s,=!()<>|&'\"]"
_REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)(?:
            \s*+(?P<compare>==?|!=)\s*+(?P<value>{_WORD}*+)
          | \s*+(?P<order>[<>])\s*+(?P<number>[+-]?[0-9]{{1,19}})
          | \s++(?P<among>in|notin)\s*+\((?P<values>\s*+{_WORD}*+\s*+(?:,\s*+{_WORD}*+\s*+)*+)\)
        )?
    )\s*+(?P<end>,|\|\||\Z)""",
    re.VERBOSE,
)
_TAINT = re.compile(r"([^\s=:,]*)(?:=([^\s=:,]*))?(?::(\w*))?")


class Requirement(NamedTuple):
    key: str
    operator: str  # "in", "notin", "exists", "absent", "<" or ">"
    values: tuple[str, ...]


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(match["absent"], "absent", ())
    if match["compare"]:
        return Requirement(match["key"], "notin" if match["compare"] == "!=" else "in", (match["value"],))
    if match["order"]:
        return Requirement(match["key"], match["order"], (match["number"],))
    if match["among"]:
        return Requirement(match["key"], match["among"], tuple(v.strip() for v in match["values"].split(",")))
    return Requirement(match["key"], "exists", ())


@lru_cache(1024)
def parse_selector(selector: str) -> tuple[tuple[Requirement, ...], ...]:
    """Alternatives, of which a node must meet one; each is requirements, of which it must meet all."""
    if not selector.strip():
        return ((),)
    terms: list[list[Requirement]] = [[]]
    position = 0
    while True:
        match = _REQUIREMENT.match(selector, position)
        if match is None or (match["among"] and not match["values"].strip()):
            where = repr(selector[position:].strip()[:60]) if selector[position:].strip() else "its end"
            raise ValueError(
                f"selector {selector!r:.200} is not valid at {where}: expected key, !key, key=value, "
                "key!=value, key in (a,b), key notin (a,b), key>n or key<n"
            )
        terms[-1].append(_requirement(match))
        if not match["end"]:
            return tuple(map(tuple, terms))
        if match["end"] == "||":
            terms.append([])
        position = match.end()


def checked_selector(selector: object) -> str:
    """From text, or from labels that must all be equal."""
    if isinstance(selector, Mapping):
        for key, value in selector.items():
            if not (isinstance(key, str) and isinstance(value, str)):
                raise TypeError(f"selector must map strings to strings, not {key!r} to {value!r}")
            if not re.fullmatch(f"{_WORD}+={_WORD}*", f"{key}={value}"):
                raise ValueError(
                    f"selector cannot match the label {key!r:.200} with the value {value!r:.200}"
                )
        return ",".join(f"{key}={value}" for key, value in selector.items())
    if selector is not None and not isinstance(selector, str):
        raise TypeError(f"selector must be a string, not {selector!r}")
    parse_selector(selector or "")
    return (selector or "").strip()


class Taint(NamedTuple):
    """Or a toleration, in which None matches anything."""

    key: str | None
    value: str | None
    effect: str | None

    def tolerates(self, taint: "Taint") -> bool:
        return all(mine is None or mine == its for mine, its in zip(self, taint, strict=True))


@lru_cache(1024)
def parse_taint(text: str, kind: str = "taint") -> Taint:
    match = _TAINT.fullmatch(text.strip())
    if match is None or not match[1] or (match[1] == "*" and (kind == "taint" or match[2] is not None)):
        raise ValueError(f"{kind} {text!r:.200} is not of the form key[=value][:Effect]")
    key, value, effect = match.groups()
    if effect is not None and effect not in EFFECTS:
        raise ValueError(
            f"{kind} {text!r:.200} has the effect {effect!r:.60}, which is not one of {', '.join(EFFECTS)}"
        )
    if kind == "taint":
        return Taint(key, value or "", effect or "NoSchedule")
    return Taint(None if key == "*" else key, value, effect)


def checked_taints(kind: str, texts: object) -> tuple[str, ...]:
    """`kind` is "taint" or "toleration"."""
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable):
        raise TypeError(f"{kind}s must be a list of strings, not {texts!r}")
    result = (texts,) if isinstance(texts, str) else tuple(texts)
    for text in result:
        if not isinstance(text, str):
            raise TypeError(f"a {kind} must be a string, not {text!r}")
        parse_taint(text, kind)
    return result


def repels(taints: Iterable[str], tolerations: Iterable[str]) -> bool:
    tolerated = [parse_taint(text, "toleration") for text in tolerations]
    return any(
        taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerated)
        for taint in map(parse_taint, taints)
    )
