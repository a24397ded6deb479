"""What this installation runs on."""

import platform
from pathlib import Path

import numpy as np

from gangsched._core import available_kernels, kernel_in_use

__version__ = "0.1.0"


def get_include() -> str:
    """Returns the folder to put on the include path of a C or Cython extension that calls gangsched.

    Returns:
        The folder that holds the C header `gangsched.h` and the Cython declarations `gangsched_api.pxd`.

    Examples:
        >>> from pathlib import Path
        >>> Path(gs.get_include(), "gangsched.h").is_file()
        True
    """
    return str(Path(__file__).parent / "include")


def show_config() -> dict[str, str | list[str]]:
    """Describes this installation, for a bug report or a benchmark. It prints nothing.

    The bitmap kernels come in AVX-512, AVX2, NEON and scalar forms, and gangsched picks the best one on
    import. To force one, set the environment variable `GANGSCHED_KERNEL` to its name before the import.

    Returns:
        The `kernel` in use, the `available_kernels` of this processor, the `machine` type, and the versions
        of `gangsched`, `numpy` and `python`.

    Examples:
        >>> "scalar" in gs.show_config()["available_kernels"]
        True
    """
    return {
        "kernel": kernel_in_use(),
        "available_kernels": available_kernels(),
        "gangsched": __version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "machine": platform.machine(),
    }
