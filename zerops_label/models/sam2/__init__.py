"""SAM 2.1, run on the foreground alone. The weights and layers are those of transformers."""
