/* Makes one call of the table, by its name, in a thread that Python did not start. */
#include <gangsched.h>
#include <pthread.h>

enum { ROOM = 4096, NEW_JOB = 9999, TIMED_OUT = -1000, NO_SUCH_CALL = -1001 };

typedef struct {
    const gangsched_api *gs;
    gangsched_cluster *cluster;
    gangsched_gang *gang;
    gangsched_scheduler *scheduler;
    const char *name;
    int64_t job;
    int status;
} Call;

#define CALL(function, ...) \
    if (strcmp(call->name, #function) == 0) return call->gs->function(__VA_ARGS__)

static int make(const Call *call) {
    gangsched_scheduler *s = call->scheduler;
    gangsched_terms terms = gangsched_default_terms();
    gangsched_decision decisions[ROOM];
    gangsched_expected_start starts[ROOM];
    gangsched_explanation why;
    gangsched_job_status status;
    gangsched_placement ticket;
    int32_t nodes[ROOM] = {1, 2};
    int64_t jobs[ROOM], count;
    gangsched_amount limit = {"gpu", 8};
    gangsched_reservation window = {nodes, 2, 5, 50, NULL, 0};
    double time;
    terms.priority = 4;
    CALL(place, call->cluster, call->gang, &ticket);
    CALL(submit_with, s, NEW_JOB, call->gang, &terms);
    CALL(update, s, call->job, GANGSCHED_SET_PRIORITY | GANGSCHED_SET_TEAM, &terms);
    CALL(step, s, 1, decisions, ROOM, &count);
    CALL(fail, s, nodes, 2);
    CALL(job_members, s, call->job, nodes, ROOM, &count);
    CALL(job_status, s, call->job, &status);
    CALL(unconfirmed, s, jobs, ROOM, &count);
    CALL(now, s, &time);
    CALL(wake_at, s, &time);
    CALL(set_quota, s, "from C", NULL, 0, &limit, 1);
    CALL(reserve, s, "from C", &window);
    CALL(unreserve, s, "upgrade");
    CALL(forecast, s, starts, ROOM, &count);
    CALL(explain, s, call->job, &why);
    return NO_SUCH_CALL;
}

static void *run(void *argument) {
    Call *call = argument;
    call->status = make(call);
    return NULL;
}

/* Gives the call's status. It gives up after a minute. */
int in_a_thread(const gangsched_api *gs, gangsched_cluster *cluster, gangsched_gang *gang,
                gangsched_scheduler *scheduler, const char *name, int64_t job) {
    static Call call;
    struct timespec deadline = {time(NULL) + 60, 0};
    pthread_t thread;
    call = (Call){gs, cluster, gang, scheduler, name, job, 0};
    pthread_create(&thread, NULL, run, &call);
    return pthread_timedjoin_np(thread, NULL, &deadline) ? TIMED_OUT : call.status;
}
