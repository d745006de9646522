"""Rows that serve requests, as a service does, and processes that are kept working. See docs/traffic.md."""
