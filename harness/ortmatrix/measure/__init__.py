"""Probes binaries, checks their outputs and times them in turns."""
