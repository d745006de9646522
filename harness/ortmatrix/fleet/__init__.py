"""Splits a matrix into shards for GitHub Actions and Slurm."""
