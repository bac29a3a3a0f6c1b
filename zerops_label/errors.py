"""The errors that users meet. Their messages are shown as they are, with no traceback."""


class ShapeError(ValueError):
    """One shape cannot be read or labelled. The other shapes go on."""


class UsageError(ValueError):
    """The call itself is wrong: an option, a part list, a model or a run folder."""
