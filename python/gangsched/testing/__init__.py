"""Property tests for your own policy or host. They need hypothesis: install `gangsched[testing]`.

Examples:
    >>> from gangsched import testing
    >>> testing.check_policy(lambda view: -view.nodes, examples=5)
"""

try:
    import hypothesis as _hypothesis  # noqa: F401
except ImportError as _error:
    raise ImportError("gangsched.testing needs hypothesis: install gangsched[testing]") from _error

from gangsched.testing._properties import Host, check_host, check_policy
from gangsched.testing._strategies import clusters, gangs
from gangsched.testing._whole import assert_whole

__all__ = ["Host", "assert_whole", "check_host", "check_policy", "clusters", "gangs"]
