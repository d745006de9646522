"""What is known about ONNX Runtime and what it runs on, as data."""
