"""Starts workers, on this machine or in a container, and talks to them."""
