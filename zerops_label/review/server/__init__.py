"""A Label Studio server on this machine: its environment, its process and its login."""

DEFAULT_PORT = 8080
