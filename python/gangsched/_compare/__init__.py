"""Replays a trace under several sets of rules, in parallel, and compares the results."""
