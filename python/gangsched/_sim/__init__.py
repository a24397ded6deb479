"""Replays. A trace is fitted to the cluster, replayed by the core, and becomes a result."""
