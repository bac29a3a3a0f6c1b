"""Runs tasks on Ray actors. This is the only code that imports Ray, and it does so only when work starts."""
