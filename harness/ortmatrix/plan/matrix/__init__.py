"""Reads matrix.yaml."""
