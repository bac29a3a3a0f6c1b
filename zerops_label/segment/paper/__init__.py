"""ZeroPS as published: start groups, their extension from view to view, and the merge.

A group is a [W] bool over the working points.
"""
