"""The only code that touches users' frames, labels, weights and strings."""
