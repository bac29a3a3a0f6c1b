"""GLIP (Li et al., 2022) for inference, in plain PyTorch."""
