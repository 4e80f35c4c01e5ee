"""Several configs in one process, whose modules have the same names."""

import importlib
import sys
from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.core.imports import load_function
from tests.support.files import write

LAYOUTS = {
    "helper": ("helper.py", "from helper import NAME\ndef name(): return NAME"),
    "package": ("parts/__init__.py", "import parts\ndef name(): return parts.NAME"),
    "namespace": ("parts/inner.py", "from parts.inner import NAME\ndef name(): return NAME"),
    "late import": ("helper.py", "def name():\n    import helper\n    return helper.NAME"),
    "own path": (
        "lib/helper.py",
        "import sys\nsys.path.insert(0, __file__[:-9] + 'lib')\nimport helper\ndef name(): return helper.NAME",
    ),
}


def project(folder, layout="helper"):
    helper, engine = LAYOUTS[layout]
    write(f"{folder}/{helper}", f"NAME = '{folder}'")
    write(f"{folder}/engine.py", engine)
    return Path(folder).resolve()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("chdir", [False, True])
def test_each_config_gets_its_own_modules_and_imports_them_once(layout, chdir, monkeypatch):
    sys.path.insert(0, "")
    functions = []
    for folder in [project("first", layout), project("second", layout)] * 2:
        if chdir:
            monkeypatch.chdir(folder)
        functions.append(load_function("engine:name", Path() if chdir else folder))
        assert functions[-1]() == folder.name
    assert functions[:2] == functions[2:]


@pytest.mark.parametrize("missing", ["engine.py", "helper.py"])
def test_a_module_that_a_folder_lacks_is_not_taken_from_another(missing):
    first, second = project("first"), project("second")
    (second / missing).unlink()
    load_function("engine:name", first)
    with pytest.raises(InputError, match="No module named"):
        load_function("engine:name", second)


@pytest.mark.parametrize("module", ["engine", "helper"])
def test_the_callers_own_module_of_that_name_is_neither_proved_nor_replaced(module):
    sys.path.insert(0, str(project("mine")))
    mine = importlib.import_module(module)
    with pytest.raises(InputError, match=f"{module} is already imported"):
        load_function("engine:name", project("theirs"))
    assert sys.modules[module] is mine


def test_the_module_that_the_caller_imported_from_the_configs_folder_is_used():
    sys.path.insert(0, str(folder := project("first")))
    assert importlib.import_module("engine").name is load_function("engine:name", folder)


def test_a_shared_module_that_holds_the_first_configs_helper_is_refused():
    write("shared.py", LAYOUTS["helper"][1])
    assert load_function("shared:name", project("first"))() == "first"
    with pytest.raises(InputError, match="helper is already imported"):
        load_function("shared:name", project("second"))
