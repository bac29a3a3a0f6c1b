"""The colour statistics that SAM and DINOv2 both normalise their pictures by."""

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
