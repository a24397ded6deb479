/* Python.h gives only types here. Its functions are looked up when they are needed, so that the library links to no
 * libpython: that would be a second copy of it in a host that is Python itself. */
#include <Python.h>

#include "interpreter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define PY(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))
#define VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
#ifdef Py_GIL_DISABLED
#define PYTHON "python" VERSION "t"
#else
#define PYTHON "python" VERSION
#endif
#ifdef __APPLE__
#define LIBPYTHON "lib" PYTHON ".dylib"
#else
#define LIBPYTHON "lib" PYTHON ".so.1.0"
#endif

/* Importing `signal` takes SIGINT over if it has no handler, so that is done once, here, and undone. */
static const char LEAVE_THE_HOST_ALONE[] =
    "import _signal, sys\n"
    "sys.stdin = sys.stdout = sys.stderr = None\n"
    "if _signal.getsignal(2) is _signal.default_int_handler:\n"
    "    _signal.signal(2, _signal.SIG_DFL)\n";

/* The library lies in gangsched/lib, and works only with the package that it came with. */
static const char IMPORT[] =
    "try:\n"
    "    import os.path, sys\n"
    "    home = os.path.realpath(os.path.join(os.path.realpath(library), '../../..'))\n"
    "    if home not in map(os.path.realpath, sys.path):\n"
    "        sys.path.append(home)\n"
    "    import gangsched._library as found\n"
    "    if not os.path.samefile(os.path.join(home, 'gangsched', '_library'), os.path.dirname(found.__file__)):\n"
    "        raise ImportError(f'{found.__file__} is not of the same installation as {library}')\n"
    "    result = found.CALLS\n"
    "except BaseException as error:\n"
    "    result = f'{sys.executable} cannot import gangsched: {error}'.encode(errors='replace')\n";

typedef struct {
    char python[PATH_MAX];
    const char *error;
    int done;
    pthread_mutex_t mutex;
    pthread_cond_t signal;
} Start;

static const char *own_path(void) {
    Dl_info info;
    return dladdr((void *)own_path, &info) ? info.dli_fname : "";
}

/* `out` becomes `tail`, in the folder that lies so many levels above the file. */
static int beside(char *out, const char *file, int levels, const char *tail) {
    char *path = realpath(file, NULL), *slash;
    while (path && levels-- && (slash = strrchr(path, '/'))) {
        *slash = 0;
    }
    int fits = path && snprintf(out, PATH_MAX, "%s/%s", path, tail) < PATH_MAX;
    free(path);
    return fits;
}

static int is_program(char *out, const char *path) {
    return snprintf(out, PATH_MAX, "%s", path) < PATH_MAX && access(out, X_OK) == 0;
}

static int find_python(char *out, const char *given) {
    given = given ? given : getenv("GANGSCHED_PYTHON");
    if (given && *given) {
        return is_program(out, given);
    }
#ifdef BUILT_IN_PLACE_WITH
    if (is_program(out, BUILT_IN_PLACE_WITH)) {
        return 1;
    }
#endif
    /* From PREFIX/lib/pythonX.Y/site-packages/gangsched/lib. */
    return (beside(out, own_path(), 6, "bin/" PYTHON) && access(out, X_OK) == 0) ||
           is_program(out, "/usr/local/bin/" PYTHON) || is_program(out, "/usr/bin/" PYTHON);
}

static int load_libpython(const char *python) {
    char path[PATH_MAX];
    return PY(Py_IsInitialized) ||
           (beside(path, python, 2, "lib/" LIBPYTHON) && dlopen(path, RTLD_NOW | RTLD_GLOBAL)) ||
           dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL);
}

static const char *initialize(const char *python) {
    PyPreConfig first;
    PyConfig config;
    PY(PyPreConfig_InitIsolatedConfig)(&first);
    first.utf8_mode = 1;
    PyStatus status = PY(Py_PreInitialize)(&first);
    PY(PyConfig_InitIsolatedConfig)(&config);
    if (!PY(PyStatus_Exception)(status)) {
        status = PY(PyConfig_SetBytesString)(&config, &config.executable, python);
    }
    if (!PY(PyStatus_Exception)(status)) {
        status = PY(Py_InitializeFromConfig)(&config);
    }
    PY(PyConfig_Clear)(&config);
    if (PY(PyStatus_Exception)(status)) {
        return status.err_msg ? status.err_msg : "it exited";
    }
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    PY(PyRun_SimpleStringFlags)(LEAVE_THE_HOST_ALONE, NULL);
    sigaction(SIGINT, &before, NULL);
    PY(PyEval_SaveThread)();
    return NULL;
}

/* Python's main thread is the one that looks for signals. So it is none of the host's, and it only waits. */
static void *be_main_thread(void *pointer) {
    Start *start = pointer;
    const char *error = initialize(start->python);
    pthread_mutex_lock(&start->mutex);
    start->error = error;
    start->done = 1;
    pthread_cond_signal(&start->signal);
    pthread_mutex_unlock(&start->mutex);
    for (;;) {
        pause();
    }
    return NULL;
}

static int start_private(const char *python, char *reason, size_t size) {
    static Start start = {"", NULL, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    if (!start.done && !find_python(start.python, python)) {
        snprintf(reason, size, "there is no program %s: set GANGSCHED_PYTHON to a " PYTHON " that has gangsched",
                 start.python);
        return 0;
    }
    if (!start.done && !load_libpython(start.python)) {
        snprintf(reason, size, "%s has no shared library, which embedding needs: %s", start.python, dlerror());
        return 0;
    }
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* For the new thread to inherit. */
    int refused = start.done ? 0 : pthread_create(&thread, NULL, be_main_thread, &start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_mutex_lock(&start.mutex);
    while (!refused && !start.done) {
        pthread_cond_wait(&start.signal, &start.mutex);
    }
    pthread_mutex_unlock(&start.mutex);
    if (refused || start.error) {
        snprintf(reason, size, "%s could not start: %s", start.python, refused ? strerror(refused) : start.error);
    }
    return !(refused || start.error);
}

const gsched_calls *import_calls(const char *python, char *reason, size_t size) {
    if (!(PY(Py_IsInitialized) && PY(Py_IsInitialized)()) && !start_private(python, reason, size)) {
        return NULL;
    }
    const gsched_calls *calls = NULL;
    PyGILState_STATE state = PY(PyGILState_Ensure)();
    PyObject *names = PY(Py_BuildValue)("{sNsO}", "library", PY(PyUnicode_DecodeFSDefault)(own_path()), "__builtins__",
                                        PY(PyEval_GetBuiltins)());
    PY(Py_DecRef)(names ? PY(PyRun_StringFlags)(IMPORT, Py_file_input, names, names, NULL) : NULL);
    PyObject *result = names ? PY(PyDict_GetItemString)(names, "result") : NULL;
    if (PY(PyCapsule_IsValid)(result, "gsched_calls")) {
        calls = PY(PyCapsule_GetPointer)(result, "gsched_calls");
    } else {
        snprintf(reason, size, "%s", result ? PY(PyBytes_AsString)(result) : "memory ran out");
    }
    PY(PyErr_Clear)();
    PY(Py_DecRef)(names);
    PY(PyGILState_Release)(state);
    return calls;
}
