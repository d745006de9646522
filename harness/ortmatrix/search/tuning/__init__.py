"""`ortmatrix tune`: the settings that serve the most requests within limits."""
