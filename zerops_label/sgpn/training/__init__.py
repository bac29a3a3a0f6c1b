"""From PartNet files to a stored model."""
