# What teams use, are guaranteed, and are limited to.
#
# Teams form trees, and a flat set of teams is so many trees of one team each. A job is charged to its *scopes*: the
# groups of its category, such as its user's; its team and each team above that; and the whole cluster, if a team
# keeps a part of its guarantee from the others. A `Team` stands for any scope.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.state cimport MAX_RESOURCES
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.quota.meters cimport Amounts

cdef enum:
    MAX_TEAM_DEPTH = 16
    MAX_GROUPS = 8
    MAX_SCOPES = MAX_GROUPS + MAX_TEAM_DEPTH + 1

# The jobs of a tree are in two lists, which run through the jobs' slots and end with -1. Neither is in any order.
cdef enum:
    QUEUED, HOLDING, LISTS

ctypedef struct Team:
    bint guaranteed
    bint limited  # In a meter, or in its number of jobs.
    bint keeps
    int32_t parent  # Or -1.
    double weight
    int32_t account  # In the tree of fair shares, or -1.

    # `recount` finds these from the parents.
    int32_t top  # The team at the top of its tree.
    int32_t depth  # 1 at the top, and 0 for a scope that is no team.
    bint covered  # Whether it or a team above it is guaranteed,
    bint bounded  # or limited.
    int32_t first_keeper  # Its children that keep something, or have a team below that does; or -1.
    int32_t next_keeper

    # Only for the top of a tree.
    int32_t levels  # The greatest depth at which a team is guaranteed, or 0.
    int32_t first[<int>LISTS]  # The jobs in the queue that have no claim; and those that have room or a claim.
    bint ranked  # Whether the tiers of the jobs are up to date.
    bint listed  # Whether it is in JobTable.owed, where `next_owed` follows it.
    int32_t next_owed

    # These count the teams below it too.
    int64_t whole_nodes
    int64_t waiting
    int64_t jobs  # Those that have room or a claim.
    int64_t max_jobs  # Or -1.
    int64_t max_backfill  # How many of a group's waiting jobs backfill looks at, or 0 for all.

    double served  # The sum of the shares of the jobs that it has started.
    int64_t cycle  # The pass to which `outlook` belongs.
    void* outlook
    int64_t ranking  # The one to which `counted` belongs: what the jobs that have a tier so far take.
    Amounts* counted
    Total guarantee[MAX_RESOURCES]  # As charges, or below 0 for none.
    Total limit[MAX_RESOURCES]
    Total kept[MAX_RESOURCES]  # The part of the guarantee that it does not lend.
    Amounts usage  # Always the sum of its jobs' allocations.

# What the jobs of one user, QOS and partition have in common.
ctypedef struct Category:
    double bonus  # To their scores, in a multifactor order.
    int count
    int32_t groups[<int>MAX_GROUPS]

ctypedef struct Scopes:
    int count
    Team* of[<int>MAX_SCOPES]  # From the narrowest to the widest.
