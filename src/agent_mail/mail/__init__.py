"""Storing mail, and what waits for an agent: threads, keys, leases and search."""
