# The C API's calls on a scheduler.
#
# Python finds jobs by a dict of names and C by a table of ids. Each side marks the other's out of date when it adds or
# removes a job, and rebuilds its own when it finds it so. Work that stays on one side never pays for the other.

from gangsched_api cimport gangsched_api

cdef void fill_scheduler_calls(gangsched_api* api) noexcept
