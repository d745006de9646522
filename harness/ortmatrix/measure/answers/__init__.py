"""Whether a row answers as its baseline does, and as it did a step ago."""
