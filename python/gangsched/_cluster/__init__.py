"""A cluster: its nodes, what is placed on them, and why a gang does or does not fit."""
