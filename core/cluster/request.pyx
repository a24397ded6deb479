"""The owners of compiled gangs and their filters."""

cimport cython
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
    """A request. Each role is (eligible, needs, size, min_size, within, near, spread, segment level, segment)."""

    def __cinit__(self, gang, layout, list roles not None, int within, int near, int names):
        cdef Request* request = &self.request
        cdef Role* role
        cdef int64_t whole_nodes = 0
        self.gang, self.layout, request.gang = gang, layout, <void*>gang
        self.filters = [fields[0] for fields in roles]
        request.roles = <Role*>zeroed(len(roles) * sizeof(Role))
        request.needs = <Need*>zeroed(sum([len(fields[1]) for fields in roles]) * sizeof(Need))
        for fields in roles:
            role = &request.roles[request.role_count]
            role.filter = &(<Eligible?>fields[0]).filter
            role.needs, role.need_count = request.needs + request.need_count, len(fields[1])
            for resource, amount in fields[1]:
                request.needs[request.need_count] = Need(request.role_count, resource, amount)
                request.need_count += 1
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
        request.refused = request.judged = request.hindered = -1
        if near or any([fields[5] for fields in roles]):
            strip_preferences(request, &self.bare)

    def __dealloc__(self):
        free(self.request.roles)
        free(self.bare.roles)
        free(self.request.needs)


cdef class GangBase:
    """What the core keeps on a Gang."""
