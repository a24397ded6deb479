/* The library's exported functions. All that they do is in core/library/, once an interpreter has loaded that. */
#include <pthread.h>

#include "interpreter.h"

#define EXPORTED __attribute__((visibility("default")))

static const gsched_calls *calls;
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static __thread char reason[1024];

static inline const gsched_calls *started(void) { return __atomic_load_n(&calls, __ATOMIC_ACQUIRE); }

EXPORTED int gsched_version(void) { return GSCHED_VERSION; }

EXPORTED const char *gsched_error(void) { return started() && *started()->error() ? started()->error() : reason; }

EXPORTED int gsched_start(const char *python) {
    pthread_mutex_lock(&starting);
    if (!started()) {
        __atomic_store_n(&calls, import_calls(python, reason, sizeof reason), __ATOMIC_RELEASE);
    }
    int status = started() ? GSCHED_OK : GSCHED_FAILED;
    pthread_mutex_unlock(&starting);
    return status;
}

#define HAND_ON(name, parameters, arguments)                                                                  \
    static __attribute__((noinline, cold)) int first_##name parameters {                                      \
        return gsched_start(NULL) ? GSCHED_FAILED : started()->name arguments;                                \
    }                                                                                                         \
    EXPORTED int gsched_##name parameters {                                                                   \
        const gsched_calls *core = started();                                                                 \
        return core ? core->name arguments : first_##name arguments;                                          \
    }

GSCHED_CALLS(HAND_ON)
