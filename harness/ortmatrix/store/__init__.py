"""Runs on disk: one folder each, holding append-only JSON Lines and logs."""
