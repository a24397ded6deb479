"""The owners of compiled gangs and their filters."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.cluster.state cimport STRETCH
from gangsched._core.support.memory cimport zeroed

cdef int64_t filters_made = 0


@cython.final
cdef class Eligible:
    """A filter, from the bytes of its bitmap."""

    def __cinit__(self, bytes bitmap not None):
        self.filter.eligible = <uint64_t*>zeroed(2 * len(bitmap) + 64)
        cdef size_t end = <size_t>self.filter.eligible + <size_t>len(bitmap)
        self.filter.usable = <uint64_t*>((end + 63) & ~<size_t>63)  # On a cache line.
        global filters_made
        filters_made += 1
        self.filter.serial, self.filter.health = filters_made, -1
        self.filter.barren = <int64_t*>zeroed((len(bitmap) // 8 // STRETCH + 1) * sizeof(int64_t))
        memcpy(self.filter.eligible, <const char*>bitmap, len(bitmap))

    def __dealloc__(self):
        free(self.filter.eligible)
        free(self.filter.barren)


@cython.final
cdef class Match:
    """The nodes that suit one kind of member, as they were after `generation` changes to the nodes.

    `tests` is what it asks of a node apart from its `needs`. Unless `labels` is None, it suits only nodes that have
    one of those. A filter's bitmap never changes: when other nodes suit, the match moves to another filter.
    """

    cdef readonly tuple tests
    cdef readonly tuple needs
    cdef tuple labels
    cdef object lineage
    cdef int64_t generation
    cdef Eligible eligible

    def __cinit__(self, tuple tests not None, tuple needs not None, tuple labels, Changes changes not None):
        self.tests, self.needs, self.labels, self.lineage = tests, needs, labels, changes.lineage
        settle(self, <Eligible?>changes.find(self), changes)


cdef void settle(Match match, Eligible eligible, Changes changes) noexcept:
    match.eligible, match.generation = eligible, changes.generation
    eligible.filter.measured = 0  # The same nodes may have other capacities.


@cython.final
cdef class Changes:
    """What has happened to a cluster's nodes while its bitmaps have kept their length and it has had no new resource.

    `find` gives the filter for a match on the nodes as they are now.
    """

    cdef readonly object layout
    cdef object find
    cdef object lineage  # Stands for this in its matches, which may outlive the cluster.
    cdef int64_t generation
    cdef dict labels  # The last generation that changed a node which had or got each label.
    cdef dict capacities  # The same for each capacity that a node got, as pairs of a resource and an amount.
    cdef dict capacities_since  # These two are worked out anew in each generation.
    cdef dict outcomes

    def __cinit__(self, layout, find):
        self.layout, self.find, self.lineage = layout, find, object()
        self.labels, self.capacities, self.capacities_since, self.outcomes = {}, {}, {}, {}

    def record(self, layout, find, labels, capacities):
        """The new layout comes last, so that a record that is cut short is never used."""
        self.generation += 1
        self.labels.update(dict.fromkeys(labels, self.generation))
        self.capacities.update(dict.fromkeys(capacities, self.generation))
        self.capacities_since, self.outcomes = {}, {}
        self.find, self.layout = find, layout

    def apply(self, list gangs not None):
        """Brings compiled gangs up to date in place. Returns False if one dates from before these changes began."""
        for compiled in gangs:
            if (<Compiled?>compiled).layout is not self.layout and not follow(<Compiled>compiled, self):
                return False
        return True


cdef bint is_untouched(Match match, Changes changes) except -1:
    if match.labels is None:
        return False
    for label in match.labels:
        if <int64_t>changes.labels.get(label, 0) > match.generation:
            return False
    return True


cdef bint covers(dict capacity, tuple needs) except -1:
    for name, amount in needs:
        if name not in capacity or capacity[name] < max(amount, 1):
            return False
    return True


cdef Eligible found_again(Match match, Changes changes):
    """Matches with the same filter and tests stay together, unless a changed node is large enough for only some."""
    cdef list capacities = changes.capacities_since.get(match.generation)
    cdef uint64_t covered = 0
    if capacities is None:
        capacities = [dict(each) for each, when in changes.capacities.items() if when > match.generation]
        changes.capacities_since[match.generation] = capacities
    if len(capacities) > 64:
        return changes.find(match)
    for capacity in capacities:
        covered = covered << 1 | <uint64_t>covers(capacity, match.needs)
    key = match.eligible, match.generation, match.tests, covered, *[name for name, n in match.needs if n < 0]
    eligible = changes.outcomes.get(key)
    if eligible is None:
        eligible = changes.outcomes[key] = changes.find(match)
    return eligible


cdef Eligible current_filter(Match match, Changes changes):
    if match.generation != changes.generation:
        settle(match, match.eligible if is_untouched(match, changes) else found_again(match, changes), changes)
    return match.eligible


cdef inline void forget_answers(Request* request) noexcept:
    request.refused = request.judged = request.hindered = -1
    request.share = 0


cdef bint follow(Compiled compiled, Changes changes) except -1:
    cdef Request* request = &compiled.request
    cdef int i
    if (<Match>compiled.filters[0]).lineage is not changes.lineage:
        return False
    for i in range(request.role_count):
        eligible = current_filter(<Match>compiled.filters[2 * i], changes)
        if eligible is not compiled.filters[2 * i + 1]:
            request.roles[i].filter = request.bare.roles[i].filter = &eligible.filter
            compiled.filters[2 * i + 1] = eligible
    forget_answers(request)
    forget_answers(request.bare)
    compiled.layout = changes.layout
    return True


cdef int check_role(const Role* role) except -1:
    """Gang has checked all this, but a subclass of it may answer otherwise."""
    if not 1 <= role.min_size <= role.size:
        raise ValueError(f"a gang cannot have a size of {role.size} and a min_size of {role.min_size}")
    if role.segment < 1 or role.size % role.segment or role.min_size % role.segment:
        raise ValueError(f"a segment of {role.segment} does not divide the gang's size and min_size")
    return 0


cdef bint is_plain(const Request* request) noexcept:
    cdef const Role* role = request.roles
    return request.role_count == 1 and not (
        role.need_count or role.within or role.near or role.spread or role.segment_level
    )


cdef int strip_preferences(Request* request, Request* bare) except -1:
    cdef Role* roles = <Role*>zeroed(request.role_count * sizeof(Role))
    cdef int i
    request.bare = bare
    bare[0] = request[0]
    for i in range(request.role_count):
        roles[i] = request.roles[i]
        roles[i].near = NO_LEVEL
    bare.roles, bare.near = roles, NO_LEVEL
    bare.plain = is_plain(bare)
    return 0


@cython.final
cdef class Compiled:
    """A request. Each role is (match, needs, size, min_size, within, near, spread, segment level, segment).

    `filters` holds each role's match, and then the filter that the role points to.
    """

    def __cinit__(self, gang, Changes changes not None, list roles not None, int within, int near, int names):
        cdef Request* request = &self.request
        cdef Role* role
        cdef int64_t whole_nodes = 0
        self.gang, self.layout, request.gang = gang, changes.layout, <void*>gang
        self.filters = []
        request.roles = <Role*>zeroed(len(roles) * sizeof(Role))
        request.needs = <Need*>zeroed(sum([len(fields[1]) for fields in roles]) * sizeof(Need))
        for fields in roles:
            role = &request.roles[request.role_count]
            eligible = current_filter(<Match?>fields[0], changes)
            self.filters += fields[0], eligible
            role.filter = &eligible.filter
            role.needs, role.need_count = request.needs + request.need_count, len(fields[1])
            for resource, amount in fields[1]:
                request.needs[request.need_count] = Need(request.role_count, resource, amount)
                request.need_count += 1
                request.divides |= amount < 0
                request.resources |= <uint64_t>1 << <int>resource
            role.size, role.min_size = fields[2:4]
            role.within, role.near, role.spread, role.segment_level, role.segment = fields[4:]
            check_role(role)
            request.size += role.size
            request.min_size += role.min_size
            whole_nodes += 0 if role.need_count else role.min_size
            request.resources |= 0 if role.need_count else <uint64_t>-1
            request.role_count += 1
        if not 1 <= request.size < 2**31:
            raise ValueError(f"a gang cannot have {request.size} members")
        request.whole_nodes = min(whole_nodes, 2**31 - 1)
        request.within, request.near, request.names = within, near, names
        request.plain, request.bare = is_plain(request), request
        forget_answers(request)
        if near or any([fields[5] for fields in roles]):
            strip_preferences(request, &self.bare)

    def __dealloc__(self):
        free(self.request.roles)
        free(self.bare.roles)
        free(self.request.needs)


cdef class GangBase:
    """What the core keeps on a Gang."""
