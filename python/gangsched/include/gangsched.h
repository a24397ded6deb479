/* gangsched's C API: one table of functions. Compile with -I at gangsched.get_include(), and link nothing.
 *
 * A release only ever adds to the end of the table, and raises GANGSCHED_API_VERSION when it does. So a client
 * runs with the release that it was built against and with any later one. docs/guides/embed.md has examples.
 *
 * Functions that take a PyObject need the GIL, and on failure return NULL or -1 with a Python exception set.
 * All others may be called with or without the GIL, from any thread, and return a status. A call that does not
 * return GANGSCHED_OK has changed nothing. They take the GIL themselves where that is said below, to run a policy
 * or an order written in Python, to word a GANGSCHED_FAILED, to catch up after Python has changed a cluster's nodes
 * or a scheduler's jobs, and to look for Ctrl-C during a long call in the main thread. So do not hold the GIL while
 * you wait for a thread that calls them. */
#ifndef GANGSCHED_H
#define GANGSCHED_H

#include <Python.h>
#include <math.h>
#include <stdint.h>

#define GANGSCHED_API_VERSION 4

/* A handle is valid for as long as you hold a reference to the Cluster or Scheduler that it came from. */
typedef struct gangsched_cluster gangsched_cluster;
typedef struct gangsched_gang gangsched_gang;
typedef struct gangsched_scheduler gangsched_scheduler;

/* This one is yours, from `fanout_open` until `fanout_close`. */
typedef struct gangsched_fanout gangsched_fanout;

/* A ticket, which is never 0. Using one after its release, or on another cluster, is GANGSCHED_INVALID. */
typedef uint64_t gangsched_placement;

enum {
    GANGSCHED_OK = 0,
    GANGSCHED_NO_ROOM = 1,    /* The gang was not placed. This is an answer, not an error. */
    GANGSCHED_INVALID = -1,   /* A bad argument, or a call that is not allowed now. */
    GANGSCHED_TOO_SMALL = -2, /* The caller's array is too short, and `count` says how long it must be. */
    GANGSCHED_FAILED = -3     /* Memory ran out, a policy or an order failed, or the call was interrupted. */
};

/* A decision's kind, and its reason. */
enum { GANGSCHED_START, GANGSCHED_STOP, GANGSCHED_RESIZE, GANGSCHED_REPAIR };
enum { GANGSCHED_FOR_ROOM, GANGSCHED_FOR_FAILURE, GANGSCHED_FOR_PREEMPTION };

enum { GANGSCHED_NO_TEAM = 0 };

/* A stop, and a resize to fewer members, must be confirmed with `stopped`. */
typedef struct {
    int64_t job;
    int32_t kind;
    int32_t reason;
    int64_t members;
    int64_t members_before;
} gangsched_decision;

/* The options of Scheduler.submit. Start from gangsched_default_terms(). */
typedef struct {
    double estimate;  /* INFINITY for none. */
    double submitted; /* NAN for the time of the next step. */
    int32_t priority;
    int32_t team;
    int32_t preemptible;
    int32_t preempts;
    int32_t held;
} gangsched_terms;

static inline gangsched_terms gangsched_default_terms(void) {
    gangsched_terms terms = {INFINITY, NAN, 0, GANGSCHED_NO_TEAM, 1, 1, 0};
    return terms;
}

/* The terms that `update` is to change, joined with |. */
enum { GANGSCHED_SET_ESTIMATE = 1, GANGSCHED_SET_PRIORITY = 2, GANGSCHED_SET_TEAM = 4, GANGSCHED_SET_HELD = 8 };

/* A job's state. */
enum { GANGSCHED_WAITING, GANGSCHED_HELD, GANGSCHED_RUNNING, GANGSCHED_STOPPING };

typedef struct {
    gangsched_terms terms; /* A job without an estimate of its own has the scheduler's default. */
    int32_t state;
    double started;      /* NAN if it waits. */
    int64_t members;     /* 0 if it waits. */
    int64_t unconfirmed; /* The members that it must give up before `stopped`, or 0. */
} gangsched_job_status;

/* In the resource's own units, such as 0.5 of "cpu". */
typedef struct {
    const char *resource;
    double amount;
} gangsched_amount;

/* The nodes are set aside from `start` until just before `end`, which may be INFINITY, for the teams if any. */
typedef struct {
    const int32_t *nodes;
    int64_t node_count;
    double start;
    double end;
    const int32_t *teams;
    int64_t team_count;
} gangsched_reservation;

typedef struct {
    int64_t job;
    double start; /* INFINITY if there is none. */
} gangsched_expected_start;

/* The reasons of Scheduler.explain. */
enum {
    GANGSCHED_WHY_RUNNING, GANGSCHED_WHY_STOPPING, GANGSCHED_WHY_PREEMPTING, GANGSCHED_WHY_HELD, GANGSCHED_WHY_QUOTA,
    GANGSCHED_WHY_RESERVATION, GANGSCHED_WHY_NEVER, GANGSCHED_WHY_QUEUE, GANGSCHED_WHY_ROOM
};

typedef struct {
    int32_t reason;
    int32_t has_job_ahead;
    int64_t job_ahead;
    double start;   /* When it started or is expected to, or INFINITY. */
    char text[512]; /* A sentence in UTF-8, which names the job ahead, the reservation or the team. */
} gangsched_explanation;

typedef struct {
    int64_t members;
    double estimate; /* INFINITY for none. */
    double waited;
    int32_t priority;
    int32_t team;
} gangsched_waiting;

/* What a native policy sees, if its signature is `int (gangsched_view *, double *scores, void *user_data)`. It lasts
 * for the call. Each array has an entry for each of `nodes`, in one row or in a row for each resource or level. */
typedef struct gangsched_view {
    int64_t size; /* Of this struct, to which a later release may add. */
    int64_t count;
    const int64_t *nodes;
    int64_t resources; /* In the order of Cluster.resources, with cpu in thousandths. */
    const int64_t *available;
    const int64_t *capacity;
    int64_t levels; /* Coarse to fine. */
    const int64_t *domains;
    const double *free_at;
    const double *domain_free_at;
    int64_t members; /* The gang's size. */
    double now;      /* These two are NAN outside a scheduler. */
    double estimate;
    /* GANGSCHED_INVALID outside a scheduler, and if the job's name is not an integer. It takes the GIL. */
    int (*job)(const struct gangsched_view *view, int64_t *out);
    /* Writes up to `capacity` of the other waiting jobs, by falling priority, and returns how many there are. */
    int64_t (*queue)(const struct gangsched_view *view, gangsched_waiting *out, int64_t capacity);
    /* Writes `width` entries for each node: the free part of each of its GPUs. */
    int (*devices)(const struct gangsched_view *view, int64_t resource, int64_t width, double *out);
    /* Writes whether each node has that label. It takes the GIL. */
    int (*label)(const struct gangsched_view *view, const char *key, const char *value, uint8_t *out);
} gangsched_view;

/* The kind of a change to a fan-out, and its service if it is to the node with all its pods and watches. */
enum { GANGSCHED_JOIN, GANGSCHED_LEAVE, GANGSCHED_UNREADY, GANGSCHED_READY };
enum { GANGSCHED_WHOLE_NODE = -1 };
/* Since version 4, for the option "watches". A pod's start and end take a workload in place of a service, and the loss of
 * a server takes that server in place of a node. */
enum { GANGSCHED_HEARTBEAT = 32, GANGSCHED_STATUS_REPORT, GANGSCHED_POD_START, GANGSCHED_POD_END, GANGSCHED_SERVER_LOSS };

/* A fan-out's two ledgers, and the parts of each. The first two parts have one entry. */
enum { GANGSCHED_WATCH_EVENTS, GANGSCHED_FIRST_LISTS };
/* Since version 4, the same two for the option "watches", in which GANGSCHED_BY_SERVICE has an entry for each watch. Until
 * `fanout_finish`, they may lack the interval of the last change. */
enum { GANGSCHED_OTHER_EVENTS = 32, GANGSCHED_OTHER_LISTS };
enum {
    GANGSCHED_SENT, GANGSCHED_DELIVERED, GANGSCHED_BY_SERVICE, GANGSCHED_OVER_TIME,
    GANGSCHED_BY_NODE, GANGSCHED_BY_SERVER /* These two only after `fanout_finish`. */
};

typedef struct {
    double start; /* Of the interval, in GANGSCHED_OVER_TIME. Otherwise 0. */
    int64_t events;
    int64_t bytes;
} gangsched_traffic;

typedef struct {
    int version;
    /* Why this thread's last call that returned a negative status did so. The next one overwrites it. */
    const char *(*last_error)(void);

    gangsched_cluster *(*cluster_of)(PyObject *cluster);
    /* `policy` is as for Cluster.place, or NULL for "best_fit"; a scheduler uses its own. An equal gang with the
     * same policy gives the same handle, which lives as long as the cluster. */
    gangsched_gang *(*gang_of)(gangsched_cluster *cluster, PyObject *gang, PyObject *policy);
    /* `*out` is 0 unless the gang was placed. */
    int (*place)(gangsched_cluster *cluster, gangsched_gang *gang, gangsched_placement *out);
    int (*release)(gangsched_cluster *cluster, gangsched_placement placement);
    /* The node of each member, as Placement.members has them. */
    int (*members)(gangsched_cluster *cluster, gangsched_placement placement, int32_t *out, int64_t capacity,
                   int64_t *count);

    /* Jobs are named by integers, and Python sees the same jobs under the same names. */
    gangsched_scheduler *(*scheduler_of)(PyObject *scheduler);
    /* A number from 1, for this scheduler alone. */
    int32_t (*team_of)(gangsched_scheduler *scheduler, PyObject *name);
    /* `estimate` is INFINITY for none. */
    int (*submit)(gangsched_scheduler *scheduler, int64_t job, gangsched_gang *gang, double estimate,
                  int32_t priority, int32_t team, int preemptible);
    /* After GANGSCHED_TOO_SMALL the pass has been undone: call again with a longer array. */
    int (*step)(gangsched_scheduler *scheduler, double now, gangsched_decision *out, int64_t capacity,
                int64_t *count);
    int (*job_members)(gangsched_scheduler *scheduler, int64_t job, int32_t *out, int64_t capacity, int64_t *count);
    int (*stopped)(gangsched_scheduler *scheduler, int64_t job);
    int (*finish)(gangsched_scheduler *scheduler, int64_t job);
    int (*fail)(gangsched_scheduler *scheduler, const int32_t *nodes, int64_t count);
    int (*recover)(gangsched_scheduler *scheduler, const int32_t *nodes, int64_t count);

    /* `services` is as for gangsched.fanout.count, and `options` is a dict of its keyword arguments, or NULL. */
    gangsched_fanout *(*fanout_open)(PyObject *services, PyObject *options);
    /* In order of time. After GANGSCHED_FAILED from this or `fanout_finish`, the count is lost: close it. */
    int (*fanout_change)(gangsched_fanout *fanout, double time, int kind, int32_t node, int32_t service);
    /* Ends the stream, and counts the writes that are still due. */
    int (*fanout_finish)(gangsched_fanout *fanout);
    /* Until `fanout_finish`, this gives what was sent before the time of the last change. */
    int (*fanout_read)(gangsched_fanout *fanout, int ledger, int part, gangsched_traffic *out, int64_t capacity,
                       int64_t *count);
    /* No other call on it may be under way, or follow. NULL is ignored. */
    void (*fanout_close)(gangsched_fanout *fanout);

    /* Since version 2. */
    int (*submit_with)(gangsched_scheduler *scheduler, int64_t job, gangsched_gang *gang,
                       const gangsched_terms *terms);
    /* It reads only the terms that `which` names. */
    int (*update)(gangsched_scheduler *scheduler, int64_t job, int which, const gangsched_terms *terms);
    int (*job_status)(gangsched_scheduler *scheduler, int64_t job, gangsched_job_status *out);
    /* The jobs that have a stop or a shrink to confirm, and the nodes of the members that one must give up. */
    int (*unconfirmed)(gangsched_scheduler *scheduler, int64_t *out, int64_t capacity, int64_t *count);
    int (*unconfirmed_members)(gangsched_scheduler *scheduler, int64_t job, int32_t *out, int64_t capacity,
                               int64_t *count);
    /* The time of the last step, or -INFINITY before the first. */
    int (*now)(gangsched_scheduler *scheduler, double *out);
    int (*wake_at)(gangsched_scheduler *scheduler, double *out);

    /* These five take the GIL. Names are in UTF-8. */
    int (*set_quota)(gangsched_scheduler *scheduler, const char *team, const gangsched_amount *guaranteed,
                     int64_t guaranteed_count, const gangsched_amount *limit, int64_t limit_count);
    int (*reserve)(gangsched_scheduler *scheduler, const char *name, const gangsched_reservation *reservation);
    int (*unreserve)(gangsched_scheduler *scheduler, const char *name);
    /* Every waiting job, in the order of the queue. */
    int (*forecast)(gangsched_scheduler *scheduler, gangsched_expected_start *out, int64_t capacity, int64_t *count);
    int (*explain)(gangsched_scheduler *scheduler, int64_t job, gangsched_explanation *out);

    /* Since version 3. For each member, the GPU that it has a share of, or -1, as Placement.devices has them. */
    int (*devices)(gangsched_cluster *cluster, gangsched_placement placement, int32_t *out, int64_t capacity,
                   int64_t *count);
    int (*job_devices)(gangsched_scheduler *scheduler, int64_t job, int32_t *out, int64_t capacity, int64_t *count);
} gangsched_api;

/* Needs the GIL. Returns NULL, with a Python exception set, if gangsched is missing or too old. */
static inline const gangsched_api *gangsched_import(void) {
    const gangsched_api *api = (const gangsched_api *)PyCapsule_Import("gangsched._C_API", 0);
    if (api != NULL && api->version < GANGSCHED_API_VERSION) {
        PyErr_Format(PyExc_ImportError, "this needs version %d of gangsched's C API, but version %d is installed",
                     GANGSCHED_API_VERSION, api->version);
        return NULL;
    }
    return api;
}

#endif
