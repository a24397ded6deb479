"""The compiled half of a journal's keeper. Its Python half holds the cluster's lock."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from posix.unistd cimport close, getpid

from gangsched._core.bindings.scopes cimport ScopesBase
from gangsched._core.cluster.state cimport State
from gangsched._core.journal.appending cimport append, applied, begin, detach, give_back, is_journaled, put, take_room
from gangsched._core.journal.records cimport CALLED


cdef class JournalBase:
    """The core calls its `compact`, `error` and `role_names`. A scheduler calls its `name`, `gang` and `category`."""

    def __cinit__(self):
        self.journal.file, self.journal.keeper = -1, <void*>self

    def __dealloc__(self):
        if self.journal.file >= 0:
            close(self.journal.file)
        free(self.journal.record)

    def _attach(self, ScopesBase scheduler not None, StateOwner cluster not None, bint sync):
        self.cluster, self.journal.table, self.journal.sync = <void*>cluster, &scheduler.table, sync
        self.journal.process, cluster.state.journal, cluster.keeper = getpid(), &self.journal, self

    def _detach(self):
        if cluster_of(self).state.journal == &self.journal:
            detach(&cluster_of(self).state)

    def _move_to(self, int file, int64_t end, int64_t due, bint stale):
        """It takes the file over."""
        if self.journal.file >= 0:
            close(self.journal.file)
        self.journal.file, self.journal.end, self.journal.due, self.journal.stale = file, end, due, stale

    def _set_stale(self, bint stale):
        self.journal.stale = stale

    def _put_off(self, int64_t size):
        self.journal.due = self.journal.end + size

    def _begin_call(self, ScopesBase scheduler, describe):
        """Returns whether it is to be recorded. `_end_call` must then follow."""
        cdef State* state = &cluster_of(self).state
        if not is_journaled(state, NULL if scheduler is None else &scheduler.table):
            return False
        cdef bytes text = describe()
        begin(&self.journal, CALLED)
        put(&self.journal, <char*>text, len(text))
        take_room(&self.journal)
        self.journal.muted = True
        return True

    def _end_call(self, made):
        """`made` is None if it is not known what the call has changed."""
        self.journal.muted = False
        if made:
            with nogil:
                append(&self.journal)
            applied(&cluster_of(self).state)
        elif made is not None:
            give_back(&self.journal)
