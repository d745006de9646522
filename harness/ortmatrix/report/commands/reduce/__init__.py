"""What `ortmatrix reduce` says, and the files that it writes."""
