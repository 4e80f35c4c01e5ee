"""Loads a function by its name."""

import importlib
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError


def load_own(reference: str) -> Any:
    """Something of ours, as `package.module:name`, so that heavy imports wait until they are needed."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(f"searchproof.{module}"), name)


def load_function(reference: str, root: Path) -> Callable[..., Any]:
    """A user's `python:module:function`. The working folder and the config's folder are importable."""
    module_name, _, name = reference.removeprefix("python:").partition(":")
    if not module_name or not name:
        raise InputError(f'"{reference}" names no function.', "Write it like python:app.search:search.")
    for folder in (str(Path.cwd()), str(root.resolve())):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{module_name} could not be imported: {type(error).__name__}: {error}.",
            f'Check that python -c "import {module_name}" works here, in the environment that has searchproof.',
        ) from None
    function = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)  # type: ignore[arg-type, return-value]
    if not callable(function):
        raise InputError(f'{module_name} has no function "{name}".', f"Correct the name in {reference}.")
    return function
