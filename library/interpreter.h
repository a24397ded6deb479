/* Joins the process's interpreter or starts one, and imports the core's calls. */
#include <stddef.h>

#include "calls.h"

/* Returns NULL after writing why to `reason`. Only one thread may call it at a time. */
const gsched_calls *import_calls(const char *python, char *reason, size_t size);
