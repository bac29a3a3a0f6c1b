"""Plain edits in, corrected parts out. A mark in one view reaches the sides that it does not show."""
