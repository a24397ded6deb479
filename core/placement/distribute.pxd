# Sharing a role's members out among the domains of the next level down.

from libc.stdint cimport int64_t

from gangsched._core.placement.domain_counts cimport DomainCounts

# FEWEST    The roomiest whole, until one could hold all that remain, and then the smallest that does.
# SMALLEST  As many domains as FEWEST uses, but the largest of them as small as it can be.
# EVENLY    As many domains as there can be.
# IN_ORDER  Each whole, by falling score.
ctypedef enum Way:
    FEWEST, SMALLEST, EVENLY, IN_ORDER

# Whether each domain of this level keeps its own part, in place of pooling its children with the others'.
cdef inline bint keeps_its_part(const DomainCounts* domains, int level) noexcept nogil:
    return 0 < domains.role.segment_level <= level or 0 < domains.role.spread <= level

# From the members that each domain of `level` has, to those that each of the next level gets.
cdef int64_t* distribute_down(
    DomainCounts* domains, int level, int64_t* parts, Way way, const double* scores
) except NULL nogil
