"""Probes: the queries that views make about a run. They change nothing, and return small arrays."""
