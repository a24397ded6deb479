"""Puts what the Store says to the Scheduler, and turns its decisions into work. It makes no request itself."""
