"""Views in, parts out: prompt each view, grow its masks into 3D groups, and flatten those."""
