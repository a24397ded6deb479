/* The same cycles of release and place through libgangsched and through the table, in turns, in one process.
 * `cycles` writes the least processor time of each, in seconds for a cycle. It returns 0 if both placed alike. */
#include <gangsched.h>
#include <libgangsched.h>
#include <time.h>

enum { RUNNING = 32, CYCLES = 4096, SIZES = 11 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

#define ROUND(side, release, place, cluster, gangs)                                       \
    do {                                                                                  \
        double start = now();                                                             \
        for (int i = 0; i < CYCLES; i++) {                                                \
            uint64_t *ticket = &tickets[side][i % RUNNING];                               \
            if (*ticket) release(cluster, *ticket);                                       \
            placed[side] += place(cluster, gangs[draws[i]], ticket) == 0 ? draws[i] + 1 : 0; \
        }                                                                                 \
        seconds[side] = fmin(seconds[side], (now() - start) / CYCLES);                    \
    } while (0)

int cycles(PyObject *nodes, PyObject *sizes, const int32_t *draws, int rounds, double *seconds) {
    const gangsched_api *api = gangsched_import();
    gangsched_cluster *table_cluster = api->cluster_of(nodes);
    gangsched_gang *table_gangs[SIZES];
    gsched_handle cluster, gangs[SIZES];
    uint64_t tickets[2][RUNNING] = {{0}};
    long placed[2] = {0, 0};
    int status = gsched_cluster_open("{\"nodes\": 7500}", &cluster);
    for (int i = 0; i < SIZES; i++) {
        char json[32];
        snprintf(json, sizeof json, "{\"size\": %d}", 1 << i);
        status |= gsched_gang_open(cluster, json, &gangs[i]);
        table_gangs[i] = api->gang_of(table_cluster, PyList_GetItem(sizes, i), NULL);
    }
    seconds[0] = seconds[1] = INFINITY;
    while (rounds--) {
        ROUND(0, gsched_release, gsched_place, cluster, gangs);
        ROUND(1, api->release, api->place, table_cluster, table_gangs);
    }
    return status || !placed[0] || placed[0] != placed[1];
}
