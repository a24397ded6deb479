# Makes recorded changes again. It only keeps the books: no rule is asked, and nothing in a record is trusted.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.scheduler.job_table cimport JobTable

# The rest of one record.
ctypedef struct Reader:
    const char* next
    const char* end

cdef int read(Reader* reader, void* out, size_t size) except -1
cdef int64_t read_serial(Reader* reader) except? -2
cdef bytes read_bytes(Reader* reader)

# These two take their memory from the arena. The first gives the allocation's serial, or -1 if there is none.
cdef int64_t read_plan(Reader* reader, State* state, Plan* plan) except? -2
cdef uint64_t* read_nodes(Reader* reader, State* state) except NULL

# It also counts the members.
cdef int check_plan(const State* state, Plan* plan) except -1
cdef int check_room(State* state, const Plan* plan, const Plan* beside, const Plan* leaving) except -1

# `slots` has each job's, by the serial that the journal knows it by.
cdef int repeat_pass(Reader* reader, JobTable* table, dict slots) except -1
