"""Proves that a search system is findable, safe, unchanged, better, and fast while right.

The names in `__all__` are the public interface. Every submodule is private, and may change in any release.
"""

from typing import Any

from searchproof.core import forks as _forks  # noqa: F401 (it must be loaded before a fork to notice one)
from searchproof.core.errors import InputError
from searchproof.core.report import Report, Verdict
from searchproof.core.version import __version__

# `__init__.pyi` has their signatures.
__all__ = [
    "InputError",
    "Report",
    "Verdict",
    "__version__",
    "bakeoff_blind",
    "bakeoff_collect",
    "bakeoff_judge",
    "bakeoff_reveal",
    "contract_check",
    "contract_record",
    "evaluate",
    "knee",
    "knn_probe",
    "recall_capabilities",
    "recall_casual",
    "recall_chaos",
    "recall_roundtrip",
    "record",
    "rules",
    "run",
]


def __getattr__(name: str) -> Any:
    """Functions are made on first use, so that importing the package stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'searchproof' has no attribute {name!r}")
    if name == "knn_probe":
        from searchproof.reference.vector.index import knn_probe

        return knn_probe
    from searchproof.api.functions import python_function

    return globals().setdefault(name, python_function(name))


def __dir__() -> list[str]:
    return __all__
