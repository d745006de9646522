"""What each ONNX Runtime build really contains, how big it is and how fast it is."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

__version__ = "0.1.0"


def read_results(folder: str | os.PathLike[str] = "results") -> "pandas.DataFrame":
    """One line for each result of every run in the folder, oldest first, with the columns of the CSV."""
    from ortmatrix.report.exports.frame import read_results

    return read_results(folder)
