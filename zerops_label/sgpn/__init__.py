"""SGPN: a small network that learns parts from an export, and labels new shapes with them."""
