"""Totals of traffic."""

from libc.stdlib cimport free

from gangsched._core.support.memory cimport zeroed


cdef int ledger_init(Ledger* ledger, int services, int nodes, int servers) except -1 nogil:
    ledger.services = services
    ledger.by_service = <Count*>zeroed(services * sizeof(Count))
    ledger.by_node = <Count*>zeroed(nodes * sizeof(Count))
    ledger.by_server = <Count*>zeroed(servers * sizeof(Count))
    return 0


cdef void ledger_free(Ledger* ledger) noexcept nogil:
    free(ledger.by_service)
    free(ledger.by_node)
    free(ledger.by_server)
    free(ledger.intervals)
