"""A recipe becomes a binary, compiled in a container."""
