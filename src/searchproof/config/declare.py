"""How a setting is declared: once, for its flag, its config key and its keyword."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, dataclass_transform, get_origin

from searchproof.config.values import bare, convert
from searchproof.core.errors import InputError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Setting:
    """`form` says how the command line takes it; `key` is a config key and a keyword, with no flag."""

    help: str
    metavar: str | None = None
    form: Literal["flag", "positional", "key"] = "flag"
    aliases: tuple[str, ...] = ()  # other spellings; one letter makes a short flag
    commas: bool = False  # "a,b" is a list of two
    # Replaces conversion by type. Takes the value as given, and the folder that its paths are relative to.
    parse: Callable[[Any, Path], Any] | None = None
    several: bool = False  # it takes one value, or a list of them, and `parse` gets either
    gate: bool = False  # an empty table or list of these is refused, since it would check nothing
    standby: bool = False  # as a key, it may wait for the flag that needs it, as a header waits for --base
    may_be_empty: bool = False
    rows: bool = False  # it names a file of rows, and from Python may be a list or a data frame
    writes: str | None = None  # it names a file to write, and this pattern matches the start of such a file
    makes: Literal["cases", "corpus"] | None = "cases"  # what `trend` says has changed, when this setting has
    name: str = ""
    type: Any = None
    default: Any = None

    @property
    def flag(self) -> str:
        return self.name.upper() if self.form == "positional" else flag_for(self.name)

    @property
    def described(self) -> str:
        default = ",".join(map(str, self.default)) if isinstance(self.default, tuple) else self.default
        is_worth_saying = default not in (None, "", dataclasses.MISSING) and not isinstance(default, bool)
        return f"{self.help}  [default: {default}]" if is_worth_saying else self.help

    @property
    def repeats(self) -> bool:
        return get_origin(bare(self.type)) is tuple

    def read(self, value: Any, base: Path, label: str) -> Any:
        """Returns the setting's value from what was given. `label` is how the user spelt it, for messages."""
        values = list(value) if (self.repeats or self.several) and isinstance(value, list | tuple | range) else [value]
        if not self.may_be_empty and any(isinstance(part, str) and not part.strip(", ") for part in values):
            raise InputError(f"{label} is empty.", "Give it a value, and check the variable that was meant to fill it.")
        if self.repeats:
            value = [piece for part in values for piece in _split(part)] if self.commas else values
        setting = self.parse(value, base) if self.parse else convert(value, self.type, base, label)
        if self.gate and not setting:
            raise InputError(f"{label} is empty, so it would check nothing.", "Fill it in, or remove it.")
        return setting


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def setting(default: Any, help: str, metavar: str | None = None, **options: Any) -> Any:
    """Declare a field of a `@settings` class. The options are those of `Setting`."""
    metadata = {"setting": Setting(help, metavar, **options)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=dict, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


# Declares a setting that makes neither the cases nor the corpus: a gate, an output, or a way to reach the target.
option = partial(setting, makes=None)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a frozen record of settings. Its docstring is the command's help."""
    return dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


def declared(cls: type) -> dict[str, Setting]:
    """Returns a class's settings by name, its own before those it inherits."""
    fields = {field.name: field for field in dataclasses.fields(cls) if "setting" in field.metadata}
    names = [name for parent in cls.__mro__ for name in inspect.get_annotations(parent)]
    return {
        name: dataclasses.replace(
            fields[name].metadata["setting"], name=name, type=fields[name].type, default=fields[name].default
        )
        for name in names
        if name in fields
    }


def spellings(cls: type) -> dict[str, Setting]:
    """Returns a class's settings under their names and their aliases."""
    return {
        name: declaration for declaration in declared(cls).values() for name in (declaration.name, *declaration.aliases)
    }


def _split(value: Any) -> list[Any]:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else [value]
