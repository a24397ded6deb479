"""A scheduler's journal. docs/reference/journal.md has its promises and its format."""
