"""What the rows' ratios add up to."""
