"""What a binary holds, found by using it."""
