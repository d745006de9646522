"""The built-in workloads: graphs with seeded weights, so that nothing is downloaded."""
