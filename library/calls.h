/* The functions that the library hands on to the compiled core, each with its parameters and their names. The library
 * and the core come from one build, so this may change freely. */
#ifndef GSCHED_CALLS_H
#define GSCHED_CALLS_H

#include "libgangsched.h"

#define GSCHED_ARRAY(type) type *out, int64_t capacity, int64_t *count
#define GSCHED_FILLED out, capacity, count

#define GSCHED_CALLS(CALL) \
    CALL(cluster_open, (const char *json, gsched_handle *out), (json, out)) \
    CALL(cluster_read, (const char *const *paths, int64_t count, gsched_handle *out), (paths, count, out)) \
    CALL(gang_open, (gsched_handle cluster, const char *json, gsched_handle *out), (cluster, json, out)) \
    CALL(scheduler_open, (gsched_handle cluster, const char *json, gsched_handle *out), (cluster, json, out)) \
    CALL(scheduler_read, (const char *const *paths, int64_t count, gsched_handle *cluster, gsched_handle *out), (paths, count, cluster, out)) \
    CALL(fanout_open, (const char *json, gsched_handle *out), (json, out)) \
    CALL(close, (gsched_handle handle), (handle)) \
    CALL(place, (gsched_handle cluster, gsched_handle gang, uint64_t *out), (cluster, gang, out)) \
    CALL(release, (gsched_handle cluster, uint64_t placement), (cluster, placement)) \
    CALL(members, (gsched_handle cluster, uint64_t placement, GSCHED_ARRAY(int32_t)), (cluster, placement, GSCHED_FILLED)) \
    CALL(devices, (gsched_handle cluster, uint64_t placement, GSCHED_ARRAY(int32_t)), (cluster, placement, GSCHED_FILLED)) \
    CALL(team, (gsched_handle owner, const char *name, int32_t *out), (owner, name, out)) \
    CALL(submit, (gsched_handle owner, const char *job, gsched_handle gang, const gsched_terms *terms), (owner, job, gang, terms)) \
    CALL(update, (gsched_handle owner, const char *job, int which, const gsched_terms *terms), (owner, job, which, terms)) \
    CALL(step, (gsched_handle owner, double now, GSCHED_ARRAY(gsched_decision)), (owner, now, GSCHED_FILLED)) \
    CALL(stopped, (gsched_handle owner, const char *job), (owner, job)) \
    CALL(finish, (gsched_handle owner, const char *job), (owner, job)) \
    CALL(fail, (gsched_handle owner, const int32_t *nodes, int64_t count), (owner, nodes, count)) \
    CALL(recover, (gsched_handle owner, const int32_t *nodes, int64_t count), (owner, nodes, count)) \
    CALL(wake_at, (gsched_handle owner, double *out), (owner, out)) \
    CALL(job_status, (gsched_handle owner, const char *job, gsched_status *out), (owner, job, out)) \
    CALL(job_members, (gsched_handle owner, const char *job, GSCHED_ARRAY(int32_t)), (owner, job, GSCHED_FILLED)) \
    CALL(job_devices, (gsched_handle owner, const char *job, GSCHED_ARRAY(int32_t)), (owner, job, GSCHED_FILLED)) \
    CALL(job_leaving, (gsched_handle owner, const char *job, GSCHED_ARRAY(int32_t)), (owner, job, GSCHED_FILLED)) \
    CALL(tell, (gsched_handle subject, const char *method, const char *json), (subject, method, json)) \
    CALL(ask, (gsched_handle subject, const char *method, const char *json, GSCHED_ARRAY(char)), (subject, method, json, GSCHED_FILLED)) \
    CALL(fanout_change, (gsched_handle fanout, double time, int kind, int32_t node, int32_t service), \
         (fanout, time, kind, node, service)) \
    CALL(fanout_finish, (gsched_handle fanout), (fanout)) \
    CALL(fanout_read, (gsched_handle fanout, int ledger, int part, GSCHED_ARRAY(gsched_traffic)), (fanout, ledger, part, GSCHED_FILLED))

#define GSCHED_MEMBER(name, parameters, arguments) int (*name) parameters;

typedef struct {
    const char *(*error)(void);
    GSCHED_CALLS(GSCHED_MEMBER)
} gsched_calls;

#endif
