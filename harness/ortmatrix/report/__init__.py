"""Summaries become terminal tables, a dashboard and exports."""
