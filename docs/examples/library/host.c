/* Four threads submit and finish jobs. Each start is printed: its time, the job, its first node and its size.
 *
 *     cc host.c $(gangsched config --cflags --libs) -pthread -o host */
#include <libgangsched.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, JOBS = 100, NODES = 64 };

static gsched_cluster cluster;
static gsched_scheduler scheduler;
static double now, ends[JOBS]; /* 0 unless the job runs. */

static void check(int status) {
    if (status != GSCHED_OK) {
        fprintf(stderr, "%s\n", gsched_error());
        exit(1);
    }
}

static void *submit_jobs(void *first) {
    for (long job = (long)first; job < JOBS; job += THREADS) {
        char name[32], json[64];
        gsched_gang gang;
        gsched_terms terms = GSCHED_DEFAULT_TERMS;
        terms.estimate = 10 + job % 5 * 10;
        terms.submitted = job - JOBS; /* So the queue's order does not depend on the threads. */
        snprintf(name, sizeof name, "job-%ld", job);
        snprintf(json, sizeof json, "{\"size\": %ld, \"near\": \"rack\"}", 1 + job * 7 % 16);
        check(gsched_gang_open(cluster, json, &gang));
        check(gsched_submit(scheduler, name, gang, &terms));
        check(gsched_close(gang));
    }
    return NULL;
}

static void *finish_jobs(void *first) {
    for (long job = (long)first; job < JOBS; job += THREADS) {
        if (ends[job] == now) {
            char name[32];
            snprintf(name, sizeof name, "job-%ld", job);
            check(gsched_finish(scheduler, name));
        }
    }
    return NULL;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, (void *)i);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

int main(void) {
    check(gsched_cluster_open("{\"nodes\": 64, \"topology\": {\"rack\": 8}}", &cluster));
    check(gsched_scheduler_open(cluster, "{\"backfill\": \"easy\"}", &scheduler));
    in_threads(submit_jobs);
    for (int started = 0; started < JOBS; now += 10, in_threads(finish_jobs)) {
        gsched_decision decisions[NODES];
        int64_t count, size;
        check(gsched_step(scheduler, now, decisions, NODES, &count));
        for (int i = 0; i < count; i++, started++) {
            int32_t nodes[NODES];
            int job = atoi(decisions[i].job + 4);
            check(gsched_job_members(scheduler, decisions[i].job, nodes, NODES, &size));
            ends[job] = now + 10 + job % 5 * 10;
            printf("%.0f %s %d %d\n", now, decisions[i].job, nodes[0], (int)size);
        }
    }
    check(gsched_close(scheduler));
    check(gsched_close(cluster));
}
