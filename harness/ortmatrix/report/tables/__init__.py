"""A summary as tables of plain text."""
