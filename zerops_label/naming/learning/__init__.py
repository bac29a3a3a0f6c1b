"""Naming from examples: each place on a shape takes the label of the like places on reviewed shapes."""
