"""A few multi-part objects, generated here, for the demo and the tests."""

from zerops_label.examples.clouds import ExampleCloud, example_clouds
from zerops_label.examples.files import write_chairs, write_examples

__all__ = ["ExampleCloud", "example_clouds", "write_chairs", "write_examples"]
