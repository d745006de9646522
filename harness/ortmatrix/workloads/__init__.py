"""The models, inputs and training artifacts that every binary gets."""
