"""The values that describe work and machines: nodes, gangs, quotas, traces and faults."""
