"""The report formats that are one file."""
