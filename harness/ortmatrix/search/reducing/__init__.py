"""`ortmatrix reduce`: the smallest model that still shows a symptom. See docs/reduce.md."""
