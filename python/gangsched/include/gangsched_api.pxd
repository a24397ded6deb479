# gangsched's C API for Cython: `from gangsched_api cimport ...`. gangsched.h documents it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef extern from "gangsched.h":
    ctypedef struct gangsched_cluster
    ctypedef struct gangsched_gang
    ctypedef struct gangsched_scheduler
    ctypedef struct gangsched_fanout
    ctypedef uint64_t gangsched_placement

    enum:
        GANGSCHED_API_VERSION
        GANGSCHED_OK, GANGSCHED_NO_ROOM, GANGSCHED_INVALID, GANGSCHED_TOO_SMALL, GANGSCHED_FAILED
        GANGSCHED_START, GANGSCHED_STOP, GANGSCHED_RESIZE, GANGSCHED_REPAIR
        GANGSCHED_FOR_ROOM, GANGSCHED_FOR_FAILURE, GANGSCHED_FOR_PREEMPTION
        GANGSCHED_NO_TEAM
        GANGSCHED_SET_ESTIMATE, GANGSCHED_SET_PRIORITY, GANGSCHED_SET_TEAM, GANGSCHED_SET_HELD
        GANGSCHED_WAITING, GANGSCHED_HELD, GANGSCHED_RUNNING, GANGSCHED_STOPPING
        GANGSCHED_WHY_RUNNING, GANGSCHED_WHY_STOPPING, GANGSCHED_WHY_PREEMPTING, GANGSCHED_WHY_HELD, GANGSCHED_WHY_QUOTA
        GANGSCHED_WHY_RESERVATION, GANGSCHED_WHY_NEVER, GANGSCHED_WHY_QUEUE, GANGSCHED_WHY_ROOM
        GANGSCHED_JOIN, GANGSCHED_LEAVE, GANGSCHED_UNREADY, GANGSCHED_READY
        GANGSCHED_WHOLE_NODE
        GANGSCHED_HEARTBEAT, GANGSCHED_STATUS_REPORT, GANGSCHED_POD_START, GANGSCHED_POD_END, GANGSCHED_SERVER_LOSS
        GANGSCHED_WATCH_EVENTS, GANGSCHED_FIRST_LISTS, GANGSCHED_OTHER_EVENTS, GANGSCHED_OTHER_LISTS
        GANGSCHED_SENT, GANGSCHED_DELIVERED, GANGSCHED_BY_SERVICE, GANGSCHED_OVER_TIME
        GANGSCHED_BY_NODE, GANGSCHED_BY_SERVER

    ctypedef struct gangsched_decision:
        int64_t job
        int32_t kind
        int32_t reason
        int64_t members
        int64_t members_before

    ctypedef struct gangsched_terms:
        double estimate
        double submitted
        int32_t priority
        int32_t team
        int32_t preemptible
        int32_t preempts
        int32_t held

    gangsched_terms gangsched_default_terms() noexcept nogil

    ctypedef struct gangsched_job_status:
        gangsched_terms terms
        int32_t state
        double started
        int64_t members
        int64_t unconfirmed

    ctypedef struct gangsched_amount:
        const char* resource
        double amount

    ctypedef struct gangsched_reservation:
        const int32_t* nodes
        int64_t node_count
        double start
        double end
        const int32_t* teams
        int64_t team_count

    ctypedef struct gangsched_expected_start:
        int64_t job
        double start

    ctypedef struct gangsched_explanation:
        int32_t reason
        int32_t has_job_ahead
        int64_t job_ahead
        double start
        char text[512]

    ctypedef struct gangsched_traffic:
        double start
        int64_t events
        int64_t bytes

    ctypedef struct gangsched_waiting:
        int64_t members
        double estimate
        double waited
        int32_t priority
        int32_t team

    ctypedef struct gangsched_view:
        int64_t size
        int64_t count
        const int64_t* nodes
        int64_t resources
        const int64_t* available
        const int64_t* capacity
        int64_t levels
        const int64_t* domains
        const double* free_at
        const double* domain_free_at
        int64_t members
        double now
        double estimate
        int (*job)(const gangsched_view*, int64_t*) noexcept nogil
        int64_t (*queue)(const gangsched_view*, gangsched_waiting*, int64_t) noexcept nogil
        int (*devices)(const gangsched_view*, int64_t, int64_t, double*) noexcept nogil
        int (*label)(const gangsched_view*, const char*, const char*, uint8_t*) noexcept nogil

    ctypedef struct gangsched_api:
        int version
        const char* (*last_error)() noexcept nogil

        gangsched_cluster* (*cluster_of)(object) except NULL
        gangsched_gang* (*gang_of)(gangsched_cluster*, object, object) except NULL
        int (*place)(gangsched_cluster*, gangsched_gang*, gangsched_placement*) noexcept nogil
        int (*release)(gangsched_cluster*, gangsched_placement) noexcept nogil
        int (*members)(gangsched_cluster*, gangsched_placement, int32_t*, int64_t, int64_t*) noexcept nogil

        gangsched_scheduler* (*scheduler_of)(object) except NULL
        int32_t (*team_of)(gangsched_scheduler*, object) except -1
        int (*submit)(gangsched_scheduler*, int64_t, gangsched_gang*, double, int32_t, int32_t, int) noexcept nogil
        int (*step)(gangsched_scheduler*, double, gangsched_decision*, int64_t, int64_t*) noexcept nogil
        int (*job_members)(gangsched_scheduler*, int64_t, int32_t*, int64_t, int64_t*) noexcept nogil
        int (*stopped)(gangsched_scheduler*, int64_t) noexcept nogil
        int (*finish)(gangsched_scheduler*, int64_t) noexcept nogil
        int (*fail)(gangsched_scheduler*, const int32_t*, int64_t) noexcept nogil
        int (*recover)(gangsched_scheduler*, const int32_t*, int64_t) noexcept nogil

        gangsched_fanout* (*fanout_open)(object, object) except NULL
        int (*fanout_change)(gangsched_fanout*, double, int, int32_t, int32_t) noexcept nogil
        int (*fanout_finish)(gangsched_fanout*) noexcept nogil
        int (*fanout_read)(gangsched_fanout*, int, int, gangsched_traffic*, int64_t, int64_t*) noexcept nogil
        void (*fanout_close)(gangsched_fanout*) noexcept nogil

        int (*submit_with)(gangsched_scheduler*, int64_t, gangsched_gang*, const gangsched_terms*) noexcept nogil
        int (*update)(gangsched_scheduler*, int64_t, int, const gangsched_terms*) noexcept nogil
        int (*job_status)(gangsched_scheduler*, int64_t, gangsched_job_status*) noexcept nogil
        int (*unconfirmed)(gangsched_scheduler*, int64_t*, int64_t, int64_t*) noexcept nogil
        int (*unconfirmed_members)(gangsched_scheduler*, int64_t, int32_t*, int64_t, int64_t*) noexcept nogil
        int (*now)(gangsched_scheduler*, double*) noexcept nogil
        int (*wake_at)(gangsched_scheduler*, double*) noexcept nogil

        int (*set_quota)(
            gangsched_scheduler*, const char*, const gangsched_amount*, int64_t, const gangsched_amount*, int64_t
        ) noexcept nogil
        int (*reserve)(gangsched_scheduler*, const char*, const gangsched_reservation*) noexcept nogil
        int (*unreserve)(gangsched_scheduler*, const char*) noexcept nogil
        int (*forecast)(gangsched_scheduler*, gangsched_expected_start*, int64_t, int64_t*) noexcept nogil
        int (*explain)(gangsched_scheduler*, int64_t, gangsched_explanation*) noexcept nogil

        int (*devices)(gangsched_cluster*, gangsched_placement, int32_t*, int64_t, int64_t*) noexcept nogil
        int (*job_devices)(gangsched_scheduler*, int64_t, int32_t*, int64_t, int64_t*) noexcept nogil

    const gangsched_api* gangsched_import() except NULL
