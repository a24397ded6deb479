"""A world with a site's rules: a tree of teams, limits, a multifactor order, dependencies and times."""

import gangsched as gs
from tests.property import shapes
from tests.property.world import World
from tests.reference.multifactor import ModelMultifactor
from tests.reference.scopes import LimitSpec, QuotaSpec
from tests.reference.specs import GangSpec

# The order's accounts have the names of the teams that jobs are in.
SHARES = {"x": 2, "x/a": 1, "x/b": 2, "c": 1, "d": 1}


def limit_of(spec):
    who = {"qos": spec.qos} if spec.qos else {"user": "*"}
    resources = None if spec.gpus is None else {"gpu": spec.gpus}
    return gs.Limit(resources, max_jobs=spec.max_jobs, max_backfill=spec.max_backfill, **who)


class SiteWorld(World):
    teams = "x/a", "x/b", "c"
    orders = "fifo", "fifo", "fair", "multifactor", "multifactor"

    def leaf_quota(self, team):
        rng, sometimes = self.rng, shapes.sometimes
        gpus = rng.choice([0, 4, 8])
        limit = sometimes(rng, {"gpu": gpus + rng.choice([0, 4, 8])}, 4, {})
        return QuotaSpec(
            {"gpu": gpus} if gpus else {},
            limit | sometimes(rng, {("a", "gpu"): 4}, 12, {}),
            "x" if team.startswith("x/") else None,
            rng.choice([1, 1, 2]),
            sometimes(rng, {"gpu": rng.choice([0, 4])}, 4, {}) if gpus else {},
            sometimes(rng, 2, 6),
        )

    def draw_quotas(self):
        rng = self.rng
        gpus = rng.choice([0, 16, 16, 20])
        department = QuotaSpec(
            {"gpu": gpus} if gpus else {},
            shapes.sometimes(rng, {"gpu": max(gpus, 12) + rng.choice([0, 4])}, 2, {}),
            shapes.sometimes(rng, "all", 3),
            lend=shapes.sometimes(rng, {"gpu": 8}, 6, {}) if gpus else {},
            max_jobs=shapes.sometimes(rng, 3, 6),
        )
        top = QuotaSpec(rng.choice([{}, {"gpu": 24}]), rng.choice([{}, {"gpu": 28}]))
        return {"all": top, "x": department, **{team: self.leaf_quota(team) for team in self.teams}}

    def redrawn_quota(self, team):
        return self.leaf_quota(team)

    def more_rules(self):
        rng = self.rng
        choices = [
            LimitSpec(None, max_jobs=2),
            LimitSpec(None, gpus=12),
            LimitSpec("high", gpus=8, max_jobs=3),
            LimitSpec(None, max_backfill=1),
        ]
        limits, shared = rng.sample(choices, rng.choice([0, 0, 1, 2])), {"min_runtime": rng.choice([0, 0, 2])}
        for_core, for_model = shared | {"limits": list(map(limit_of, limits))}, shared | {"limits": limits}
        if self.order == "multifactor":
            weights = {name: rng.choice([0, 1, 64]) for name in ("age", "fair_share", "qos")}
            order = gs.Multifactor(
                **weights, size=rng.choice([0, 37]), max_age=8, half_life=float("inf"), shares=SHARES,
                usage={"c": 12}, qos_priorities={"high": 4, "low": 1},
            )  # fmt: skip
            for_core["order"], for_model["order"] = order, ModelMultifactor(order, SHARES)
        return for_core, for_model

    def new_job(self):
        """The rules give no size to a role that suits no node, so a multifactor order's gangs go anywhere."""
        name, gang, options = super().new_job()
        if self.order == "multifactor":
            gang = GangSpec(size := self.rng.randint(1, 4), min_size=self.rng.choice([1, size, size]))
        return (
            name,
            gang,
            options | {"user": self.rng.choice(["u", "v", None]), "qos": self.rng.choice(["high", "low"])},
        )

    def waiting_terms(self):
        rng, jobs = self.rng, list(self.rules.jobs)
        if self.order == "fair":  # Its ties are read before the step that lets such jobs into the queue.
            return super().waiting_terms()
        return super().waiting_terms() | {
            "after": shapes.sometimes(rng, rng.sample(jobs, min(len(jobs), rng.randint(1, 2))), 6, []),
            "eligible": shapes.sometimes(rng, self.now + rng.choice([-1, 1, 3]), 6),
        }
