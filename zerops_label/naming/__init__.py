"""Parts in, names out. Each route casts votes; one rule turns the votes into names."""
