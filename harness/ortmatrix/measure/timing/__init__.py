"""Sets of fresh processes that take turns."""
