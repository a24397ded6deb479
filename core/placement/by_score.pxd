# Placing by score: the best node gets as many members as it holds, then the next, within the role's constraints.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.domain_counts cimport Candidates, DomainCounts
from gangsched._core.placement.query cimport Query

# Sets `query.scores` at the given nodes, unless it is already set.
cdef int score_nodes(Query* query, const int32_t* nodes, int count) except -1 nogil

# For a role with no topology, once its nodes are listed and scored.
cdef int fill_best(Query* query, Candidates* found, int index, int64_t members, Plan* out) except -1 nogil

# For each tier from the nodes up to `level`, writes the best score in each domain.
cdef int best_scores(DomainCounts* domains, const double* scores, int level, double** out) except -1 nogil

# Gives each domain of `level` its part. `scores` are by listed node.
cdef int fill_domains(
    DomainCounts* domains, int level, int64_t* parts, const double* scores, int role, Plan* out
) except -1 nogil
