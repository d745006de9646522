"""What each ONNX Runtime build really contains, how big it is and how fast it is."""

__version__ = "0.1.0"
