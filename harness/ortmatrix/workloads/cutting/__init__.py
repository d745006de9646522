"""Makes a model and its inputs smaller, and takes out what is private. Nothing here runs a binary."""
