/* gangsched's C API: one table of functions. Compile with -I at gangsched.get_include(), and link nothing.
 *
 * A release only ever adds to the end of the table, and raises GANGSCHED_API_VERSION when it does. So a client
 * runs with the release that it was built against and with any later one. docs/guides/embed.md has examples.
 *
 * Functions that take a PyObject need the GIL, and on failure return NULL or -1 with a Python exception set.
 * All others may be called with or without the GIL, from any thread, and return a status. A call that does not
 * return GANGSCHED_OK has changed nothing. They take the GIL themselves only to run a policy or an order written
 * in Python, to word a GANGSCHED_FAILED, and to catch up after Python has changed a cluster's nodes or a
 * scheduler's jobs: so do not hold the GIL while you wait for a thread that calls them. */
#ifndef GANGSCHED_H
#define GANGSCHED_H

#include <Python.h>
#include <stdint.h>

#define GANGSCHED_API_VERSION 1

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
    GANGSCHED_FAILED = -3     /* Memory ran out, a policy or an order failed, or a wait was interrupted. */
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

/* The kind of a change to a fan-out, and its service if it is to the node with all its pods and watches. */
enum { GANGSCHED_JOIN, GANGSCHED_LEAVE, GANGSCHED_UNREADY, GANGSCHED_READY };
enum { GANGSCHED_WHOLE_NODE = -1 };

/* A fan-out's two ledgers, and the parts of each. The first two parts have one entry. */
enum { GANGSCHED_WATCH_EVENTS, GANGSCHED_FIRST_LISTS };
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
