"""Files in, working clouds out."""
