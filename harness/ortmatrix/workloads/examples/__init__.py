"""The inputs of a user's model: files, texts or generated ones. Each is read when it is needed."""
