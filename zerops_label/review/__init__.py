"""Label Studio: tasks out, corrections back. This is the only code that imports its SDK."""
