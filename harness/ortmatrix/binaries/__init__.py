"""A pip requirement, wheel, library or archive becomes a binary that a worker can load."""
