"""Reading labelled sets, ours or other people's. Only `torch_dataset` imports torch."""
