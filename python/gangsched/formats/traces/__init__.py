"""Job logs that belong to no one scheduler: tables, SWF and Batsim's workloads."""
