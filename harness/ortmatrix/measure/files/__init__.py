"""What a row needs made before it loads: converted models, training artifacts and engines."""
