"""The command line: parse, call, print. Commands import what they need, so that `--help` is quick."""

from zerops_label.cli.app import main

__all__ = ["main"]
