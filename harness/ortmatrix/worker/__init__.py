"""Runs beside a binary under test. Needs Python 3.8, the standard library and what the binary brings."""
