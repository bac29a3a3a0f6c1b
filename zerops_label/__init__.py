"""Part labels for 3D objects, with no training."""
