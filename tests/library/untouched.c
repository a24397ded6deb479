/* Exits with 0 if starting the library and using it changes no signal's handler, no mask, no stream and no locale.
 * Its argument is a node table. It prints the seconds that starting took, and its peak memory in kB. */
#include <libgangsched.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static void describe(char *out) {
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        out += sprintf(out, "%p %d ", (void *)action.sa_handler, sigismember(&mask, number));
    }
    for (int file = 0; file < 3; file++) {
        struct stat about;
        out += sprintf(out, "%ld ", fstat(file, &about) ? -1 : (long)about.st_ino);
    }
    strcpy(out, setlocale(LC_ALL, NULL));
}

int main(int count, const char **arguments) {
    char before[2000], after[2000], line[200];
    struct timespec start, end;
    gsched_cluster cluster;
    describe(before);
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (gsched_cluster_open("{\"nodes\": 7500}", &cluster)) {
        return puts(gsched_error()), 3;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.2f", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (!strncmp(line, "VmHWM:", 6)) printf("%s", line + 6);
    }
    if (gsched_cluster_read(arguments + 1, count - 1, &cluster)) {
        return puts(gsched_error()), 3;
    }
    describe(after);
    return strcmp(before, after) != 0;
}
