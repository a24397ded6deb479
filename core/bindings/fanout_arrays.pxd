from gangsched._core.bitmap.nodeset cimport NodeSet
from gangsched._core.watch.fanout cimport Fanout, Settings

# `fanout` starts zeroed, and is to be freed even if this fails. Each service is a pair of NodeSets.
cdef start(Fanout* fanout, const Settings* settings, NodeSet absent, tuple services, tuple watches)
