"""Runs workloads with another processor's instructions, for their answers and never for a time."""
