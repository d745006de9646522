"""Loops around a comparison."""
