"""A gate for CI: saved figures, limits on how much worse they may get, and the verdict."""
