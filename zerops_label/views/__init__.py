"""Cameras and rendering: working points in, pictures with a point behind every pixel out."""
