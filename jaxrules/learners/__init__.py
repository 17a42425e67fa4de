"""Users' data in, fitted rules out."""
