"""Whether figures have got worse than their baseline's by more than a limit."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from gangsched._compare.comparison import estimate
from gangsched._gate.baseline import Baseline, Setting

_BETTER_IF_HIGHER = ("utilization", "goodput", "started", "finished")
_LIMIT = re.compile(r"\s*(\w+)\s*([<>])\s*([-+]?)\s*([0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)\s*(%?)\s*")


@dataclass(frozen=True)
class Limit:
    """`worse` is 1 or -1. `amount` is 0 or more, in the figure's unit or else a percentage of the baseline."""

    figure: str
    worse: int
    amount: float
    relative: bool

    def __str__(self) -> str:
        return f"{self.figure}{'>+' if self.worse > 0 else '<-'}{self.amount:g}{'%' * self.relative}"


def limit_of(text: str, figures: Collection[str]) -> Limit:
    if not (found := _LIMIT.fullmatch(text)):
        raise ValueError(
            f"--fail-if must be like 'mean_wait>+5%' or 'goodput<-0.01', in quotes, not {text!r:.60}"
        )
    figure, side, sign, amount, percent = found.groups()
    if figure not in figures:
        raise ValueError(f"--fail-if names the unknown figure {figure!r:.60}: there are {', '.join(figures)}")
    limit = Limit(figure, -1 if figure in _BETTER_IF_HIGHER else 1, float(amount), bool(percent))
    if side + sign not in ((">", ">+") if limit.worse > 0 else ("<", "<-")):
        raise ValueError(
            f"{figure} gets worse as it {'rises' if limit.worse > 0 else 'falls'}: write '{limit}'"
        )
    if not (sign or percent) and limit.amount:
        raise ValueError(
            f"{text!r} reads as a bound on {figure}, but a limit is on its change: write '{limit}'"
        )
    return limit


@dataclass(frozen=True)
class Check:
    """`low` and `high` bound the mean of the paired differences, and are NaN with one sample."""

    setting: str
    figure: str
    limit: str
    samples: int
    baseline: float
    now: float
    low: float
    high: float
    failed: bool


def check_basis(name: str, baseline: Baseline, basis: dict[str, str]) -> None:
    for what, now in basis.items():
        if (then := baseline.basis.get(what)) != now:
            raise ValueError(
                f"{name} is a baseline of other {what}: it has {then!s:.80}, and this run has {now:.80}"
            )


def _counterparts(name: str, baseline: Baseline, now: Baseline) -> Iterator[tuple[Setting, Setting]]:
    """The one that has the most rules in common, and among several such, the one at the same place."""
    for setting in now.settings:
        theirs, ours = (
            [each for each in side.settings if each.group == setting.group] for side in (baseline, now)
        )
        common = [len(each.rules.items() & setting.rules.items()) for each in theirs]
        closest, place = [i for i, count in enumerate(common) if count == max(common)], ours.index(setting)
        if len(closest) == 1:
            yield theirs[closest[0]], setting
        elif len(theirs) == len(ours) and place in closest:
            yield theirs[place], setting
        else:
            raise ValueError(
                f"{name} has {len(theirs)} settings, and no single one stands for {setting.label}"
            )


def _check(then: Setting, now: Setting, limit: Limit) -> Check:
    if then.samples.keys() != now.samples.keys():
        raise ValueError(f"the baseline of {now.label} has other samples than this run")
    both = [
        (figures.get(limit.figure), now.samples[key].get(limit.figure))
        for key, figures in then.samples.items()
    ]
    pairs = [(old, new) for old, new in both if old is not None and new is not None]
    if not pairs:
        raise ValueError(f"{limit.figure} has no value for {now.label}, in the baseline or in this run")
    old, new = (fmean(side) for side in zip(*pairs, strict=True))
    change = estimate((b - a for a, b in pairs), resample=True)
    allowed = limit.amount * (abs(old) / 100 if limit.relative else 1)
    is_sure = len(pairs) == 1 or min(limit.worse * change["low"], limit.worse * change["high"]) > 0
    is_over = (worse_by := limit.worse * (new - old)) > allowed and not math.isclose(worse_by, allowed)
    return Check(
        now.label,
        limit.figure,
        str(limit),
        len(pairs),
        old,
        new,
        change["low"],
        change["high"],
        is_over and is_sure,
    )


def judge(name: str, baseline: Baseline, now: Baseline, limits: Sequence[Limit]) -> list[Check]:
    check_basis(name, baseline, now.basis)
    return [
        _check(then, ours, limit) for then, ours in _counterparts(name, baseline, now) for limit in limits
    ]
