"""Yardsticks for a policy: the optimal placement, and fragmentation."""
