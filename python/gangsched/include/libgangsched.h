/* libgangsched: gangsched as a plain C library. Build with `gangsched config --cflags --libs`.
 *
 * A release only adds to this header, and raises GSCHED_VERSION when it does, so the soname stays libgangsched.so.1.
 * docs/reference/library.md has the JSON that these functions take and give.
 *
 * Any thread may call any function. Each returns a status, and one that is not GSCHED_OK has changed nothing. Text is
 * UTF-8. Functions that take JSON or a path run Python, as do those that open or close. The others take no GIL,
 * except to catch up after a change that was made in JSON, to compact a journal, and to word a GSCHED_FAILED. */
#ifndef LIBGANGSCHED_H
#define LIBGANGSCHED_H

#include <math.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GSCHED_VERSION 1
#define GSCHED_NAME_SIZE 512 /* Of a job's name, with its final zero. */

/* A handle is never 0. Using one that is closed, or of another kind, is GSCHED_INVALID. */
typedef uint64_t gsched_handle;
typedef gsched_handle gsched_cluster, gsched_gang, gsched_scheduler, gsched_fanout;

/* A ticket, which is never 0. It lasts until `gsched_release`. */
typedef uint64_t gsched_placement;

enum {
    GSCHED_OK = 0,
    GSCHED_NO_ROOM = 1,    /* The gang was not placed. This is an answer, not an error. */
    GSCHED_INVALID = -1,   /* A bad argument, or a call that is not allowed now. */
    GSCHED_TOO_SMALL = -2, /* The array is too short, and `count` says how long it must be. */
    GSCHED_FAILED = -3     /* Python could not start, memory ran out, or a file could not be read or written. */
};

/* A decision's kind and its reason, and a job's state. */
enum { GSCHED_START, GSCHED_STOP, GSCHED_RESIZE, GSCHED_REPAIR };
enum { GSCHED_FOR_ROOM, GSCHED_FOR_FAILURE, GSCHED_FOR_PREEMPTION };
enum { GSCHED_WAITING, GSCHED_HELD, GSCHED_RUNNING, GSCHED_STOPPING };

/* The terms that `gsched_update` is to change, joined with |. */
enum { GSCHED_SET_ESTIMATE = 1, GSCHED_SET_PRIORITY = 2, GSCHED_SET_TEAM = 4, GSCHED_SET_HELD = 8 };

/* A stop, and a resize to fewer members, must be confirmed with `gsched_stopped`. */
typedef struct {
    int32_t kind;
    int32_t reason;
    int64_t members;
    int64_t members_before;
    char job[GSCHED_NAME_SIZE];
} gsched_decision;

typedef struct {
    double estimate;  /* INFINITY for none. */
    double submitted; /* NAN for the time of the next step. */
    int32_t priority;
    int32_t team; /* From `gsched_team`, or 0 for none. */
    int32_t preemptible;
    int32_t preempts;
    int32_t held;
} gsched_terms;

#define GSCHED_DEFAULT_TERMS {INFINITY, NAN, 0, 0, 1, 1, 0}

typedef struct {
    gsched_terms terms;
    int32_t state;
    double started;      /* NAN if it waits. */
    int64_t members;     /* 0 if it waits. */
    int64_t unconfirmed; /* The members that it must give up before `gsched_stopped`, or 0. */
} gsched_status;

/* The kind of a change to a fan-out; its ledgers; and the parts of each. They are those of gangsched.h. */
enum { GSCHED_JOIN, GSCHED_LEAVE, GSCHED_UNREADY, GSCHED_READY };
enum { GSCHED_HEARTBEAT = 32, GSCHED_STATUS_REPORT, GSCHED_POD_START, GSCHED_POD_END, GSCHED_SERVER_LOSS };
enum { GSCHED_WHOLE_NODE = -1 };
enum { GSCHED_WATCH_EVENTS, GSCHED_FIRST_LISTS, GSCHED_OTHER_EVENTS = 32, GSCHED_OTHER_LISTS };
enum { GSCHED_SENT, GSCHED_DELIVERED, GSCHED_BY_SERVICE, GSCHED_OVER_TIME, GSCHED_BY_NODE, GSCHED_BY_SERVER };

typedef struct {
    double start; /* Of the interval, in GSCHED_OVER_TIME. Otherwise 0. */
    int64_t events;
    int64_t bytes;
} gsched_traffic;

/* The GSCHED_VERSION of the library that is loaded. */
int gsched_version(void);
/* Why this thread's last call that returned a negative status did so. */
const char *gsched_error(void);
/* Joins the process's interpreter, or else starts a private one as the program `python` would. With NULL it takes
 * $GANGSCHED_PYTHON, or the one that installed this library. Any other function calls this first, with NULL. */
int gsched_start(const char *python);

int gsched_cluster_open(const char *json, gsched_cluster *out);
/* Any files that `read_cluster` takes, or one saved cluster. */
int gsched_cluster_read(const char *const *paths, int64_t count, gsched_cluster *out);
int gsched_gang_open(gsched_cluster cluster, const char *json, gsched_gang *out);
/* `json` has the options, or is NULL. */
int gsched_scheduler_open(gsched_cluster cluster, const char *json, gsched_scheduler *out);
/* One saved scheduler or journal, or the files of a Slurm site. Close both handles. */
int gsched_scheduler_read(const char *const *paths, int64_t count, gsched_cluster *cluster, gsched_scheduler *out);
int gsched_fanout_open(const char *json, gsched_fanout *out);
/* Handles may be closed in any order, but no other call on this one may be under way. */
int gsched_close(gsched_handle handle);

/* `*out` is 0 unless the gang was placed. */
int gsched_place(gsched_cluster cluster, gsched_gang gang, gsched_placement *out);
int gsched_release(gsched_cluster cluster, gsched_placement placement);
/* The node of each member; and the GPU that it has a share of, or -1. */
int gsched_members(gsched_cluster cluster, gsched_placement placement, int32_t *out, int64_t capacity, int64_t *count);
int gsched_devices(gsched_cluster cluster, gsched_placement placement, int32_t *out, int64_t capacity, int64_t *count);

/* The team's number, for this scheduler alone. This runs Python. */
int gsched_team(gsched_scheduler scheduler, const char *name, int32_t *out);
/* `terms` may be NULL, for the defaults. */
int gsched_submit(gsched_scheduler scheduler, const char *job, gsched_gang gang, const gsched_terms *terms);
int gsched_update(gsched_scheduler scheduler, const char *job, int which, const gsched_terms *terms);
/* After GSCHED_TOO_SMALL the pass has been undone: call again with a longer array. */
int gsched_step(gsched_scheduler scheduler, double now, gsched_decision *out, int64_t capacity, int64_t *count);
int gsched_stopped(gsched_scheduler scheduler, const char *job);
int gsched_finish(gsched_scheduler scheduler, const char *job);
int gsched_fail(gsched_scheduler scheduler, const int32_t *nodes, int64_t count);
int gsched_recover(gsched_scheduler scheduler, const int32_t *nodes, int64_t count);
int gsched_wake_at(gsched_scheduler scheduler, double *out);
int gsched_job_status(gsched_scheduler scheduler, const char *job, gsched_status *out);
int gsched_job_members(gsched_scheduler scheduler, const char *job, int32_t *out, int64_t capacity, int64_t *count);
int gsched_job_devices(gsched_scheduler scheduler, const char *job, int32_t *out, int64_t capacity, int64_t *count);
/* The nodes of the members that it must give up. */
int gsched_job_leaving(gsched_scheduler scheduler, const char *job, int32_t *out, int64_t capacity, int64_t *count);

/* All else that a cluster or a scheduler does, by the method's name, with its arguments as a JSON object or NULL.
 * `gsched_tell` is for changes, such as "reserve" and "save". `gsched_ask` is for questions, such as "forecast" and
 * "explain": it writes JSON, and `count` includes the final zero. */
int gsched_tell(gsched_handle subject, const char *method, const char *json);
int gsched_ask(gsched_handle subject, const char *method, const char *json, char *out, int64_t capacity, int64_t *count);

/* In order of time. Then `gsched_fanout_finish` counts the writes that are still due. */
int gsched_fanout_change(gsched_fanout fanout, double time, int kind, int32_t node, int32_t service);
int gsched_fanout_finish(gsched_fanout fanout);
int gsched_fanout_read(gsched_fanout fanout, int ledger, int part, gsched_traffic *out, int64_t capacity,
                       int64_t *count);

#ifdef __cplusplus
}
#endif

#endif
