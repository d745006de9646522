"""What binaries hold, set against each other."""
