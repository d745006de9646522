"""This machine: its cache, its tools, its hardware."""
