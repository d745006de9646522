"""A matrix file and options become cells, workloads and settings."""
