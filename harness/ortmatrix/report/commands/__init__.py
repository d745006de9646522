"""The answers of bisect, shrink and doctor."""
