"""A scheduler's teams, limits and accounts. Its Python half checks them, and holds the cluster's lock."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.state cimport MAX_RESOURCES, State
from gangsched._core.cluster.usage cimport Total, unit_of
from gangsched._core.scheduler.job_table cimport add_group, add_team, recount
from gangsched._core.scheduler.queue.fair_tree cimport (
    Account, FairTree, add_account, find_factors, usage_at, want_factor,
)
from gangsched._core.scheduler.quota.meters cimport Meters
from gangsched._core.scheduler.quota.teams cimport MAX_GROUPS, MAX_TEAM_DEPTH, Category
from gangsched._core.support.memory cimport data_of, reserve

TEAM_DEPTH_LIMIT = MAX_TEAM_DEPTH
GROUP_LIMIT = MAX_GROUPS


cdef int check_index(str kind, Py_ssize_t index, Py_ssize_t least, Py_ssize_t count) except -1:
    if not least <= index < count:
        raise IndexError(f"no {kind} has index {index}")
    return 0


cdef Team* team_at(ScopesBase owner, int team) except NULL:
    check_index("team", team, 0, owner.table.team_count)
    return &owner.table.teams[team]


cdef as_integer(Total total):
    return <object><int64_t>(total >> 64) * 2**64 + <uint64_t>total


cdef int read_amounts(const Meters* meters, Total* out, list amounts) except -1:
    """By meter, with -1 for none. Returns whether any is above 0."""
    cdef int i
    for i in range(meters.count):
        out[i] = <Total>unit_of(meters.state, meters.resource[i]) * <int64_t>amounts[i]
    return max(amounts, default=0) > 0


cdef int read_limit(const Meters* meters, Team* scope, list limit, int64_t max_jobs) except -1:
    read_amounts(meters, scope.limit, limit)
    scope.limited, scope.max_jobs = max_jobs >= 0 or max(limit, default=-1) >= 0, max_jobs
    return 0


@cython.no_gc_clear
cdef class ScopesBase:
    """After a change to the meters, every quota and limit must be set again. `_recount` follows all of those."""

    def _set_meters(self, int gpu, list totals not None, list pools not None):
        """`gpu` is the resource that counts GPUs, or -1. A pool is its resource, its nodes and its total charge."""
        cdef const State* state = self.table.state
        cdef Meters* meters = &self.table.meters
        cdef int i
        check_index("meter", state.resources + len(pools), 0, MAX_RESOURCES + 1)
        self.table.gpu, self.pools = gpu, pools
        for i in range(state.resources):
            meters.resource[i], meters.total[i] = i, totals[i]
        meters.count = meters.first_pool = state.resources
        for resource, nodes, total in pools:
            check_index("resource", resource, 0, state.resources)
            meters.nodes[meters.count] = <uint64_t*>data_of(nodes, 8, state.words)
            meters.resource[meters.count], meters.total[meters.count] = resource, total
            meters.count += 1

    def _add_team(self, int account):
        check_index("account", account, -1, self.table.tree.count)
        cdef int index = add_team(&self.table)
        self.table.teams[index].account = account
        return index

    def _set_quota(self, int index, dict quota not None):
        cdef Team* team = team_at(self, index)
        check_index("team", quota["parent"], -1, self.table.team_count)
        team.guaranteed = read_amounts(&self.table.meters, team.guarantee, quota["guarantee"])
        team.keeps = read_amounts(&self.table.meters, team.kept, quota["kept"])
        read_limit(&self.table.meters, team, quota["limit"], quota["max_jobs"])
        team.parent, team.weight, self.table.quotas = quota["parent"], quota["weight"], True

    def _set_group(self, int index, list limit not None, int64_t max_jobs, int64_t max_backfill):
        """The next index adds one, which needs no `_recount`."""
        cdef JobTable* table = &self.table
        if index == table.group_count:
            add_group(table)
        check_index("group", index, 0, table.group_count)
        read_limit(&table.meters, &table.groups[index], limit, max_jobs)
        table.quotas = table.limits = table.crosscut = True
        table.groups[index].max_backfill = max_backfill
        table.caps |= max_jobs >= 0
        table.rationed |= max_backfill > 0

    def _add_category(self, double bonus, list groups not None):
        cdef JobTable* table = &self.table
        cdef Category category
        check_index("group of a category", len(groups), 0, MAX_GROUPS + 1)
        category.bonus, category.count = bonus, len(groups)
        for i, group in enumerate(groups):
            check_index("group", group, 0, table.group_count)
            category.groups[i] = group
        reserve(&table.categories, &table.category_capacity, table.category_count + 1, sizeof(Category))
        table.categories[table.category_count] = category
        table.category_count += 1
        return table.category_count - 1

    def _recount(self):
        recount(&self.table)

    def _usage(self, int team):
        """As charges, by meter."""
        return [as_integer(team_at(self, team).usage.of[i]) for i in range(self.table.meters.count)]

    def _set_weights(self, dict weights not None, double half_life, double node_price, list prices not None):
        """Of a multifactor order. There is a price for each resource."""
        self.table.weights, self.table.tree.half_life, self.table.tree.node_price = weights, half_life, node_price
        for i in range(self.table.state.resources):
            self.table.tree.prices[i] = prices[i]

    def _add_account(self, int parent, double shares):
        """The first is the root, whose parent is -1."""
        check_index("account", parent, 0 if self.table.tree.count else -1, self.table.tree.count)
        return add_account(&self.table.tree, parent, shares)

    def _factors(self):
        """By account. Only the leaves' mean anything."""
        cdef FairTree* tree = &self.table.tree
        for i in range(tree.count):
            want_factor(tree, i)
        find_factors(tree, &self.table.state.arena, self.table.now)
        return [tree.accounts[i].factor for i in range(tree.count)]

    def _ledger(self, double now):
        """The epoch, or None. And for each account its usage now, and the three numbers that it is kept as."""
        cdef const FairTree* tree = &self.table.tree
        return None if isnan(tree.epoch) else tree.epoch, [
            (usage_at(tree, i, now), tree.accounts[i].usage, tree.accounts[i].stamp, tree.accounts[i].rate)
            for i in range(tree.count)
        ]

    def _set_ledger(self, double epoch, list accounts not None):
        """With those three numbers for each account."""
        cdef Account* account
        self.table.tree.epoch = epoch
        for i in range(self.table.tree.count):
            account = &self.table.tree.accounts[i]
            account.usage, account.stamp, account.rate = accounts[i]
