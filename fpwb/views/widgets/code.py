"""Format the Python code that reproduces an explorer's result."""

import re
import sys
from collections import ChainMap
from functools import cache
from importlib import import_module
from inspect import isclass, isroutine
from pathlib import Path
from typing import Any

import fpwb
from fpwb.common import Parameters
from fpwb.common.parameters import get_function_name, is_function


def format_value(value: Any) -> str:
    """Format settings as the expression that rebuilds them, a function by name, and the rest by repr."""
    if isinstance(value, Parameters):
        return value.as_python()
    return get_function_name(value) if is_function(value) else repr(value)


def format_keywords(arguments: dict[str, Any]) -> str:
    """Format keyword arguments as they appear in a call."""
    return ", ".join(f"{name}={format_value(value)}" for name, value in arguments.items())


def format_indices(indices: list[int]) -> str:
    """Format a subscript: a slice if `indices` ascend in equal steps, else the list."""
    step = indices[1] - indices[0] if len(indices) > 1 else 1
    if step > 0 and indices == list(range(indices[0], indices[-1] + 1, step)):
        return f"{indices[0]}:{indices[-1] + 1}" + f":{step}" * (step > 1)
    return repr(indices)


def format_path(path: Path) -> str:
    """Format `path` relative to the working directory, if it is inside."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def find_variable(value: Any) -> str | None:
    """Return the name of a global variable of the notebook or script that holds `value`, if any."""
    variables = list(vars(sys.modules["__main__"]).items())
    return next((name for name, item in variables if item is value and not name.startswith("_")), None)


@cache
def _find_modules(classes: tuple[type, ...]) -> dict[str, str]:
    """Map each name of a public package, or of the modules of `classes`, to the module to import it from."""
    namespace = ChainMap(*(vars(import_module(cls.__module__)) for cls in classes))
    modules = {
        name: value.__module__ for name, value in namespace.items() if isroutine(value) or isclass(value)
    }
    root = Path(fpwb.__file__).parents[1]
    stubs = (path.parent.relative_to(root).parts for path in root.glob("fpwb/**/__init__.pyi"))
    packages = map(".".join, sorted(stubs, key=lambda parts: (-len(parts), parts)))  # The outermost wins.
    return modules | {name: package for package in packages for name in import_module(package).__all__}


def add_imports(code: str, *classes: type) -> str:
    """Import each name that `code` calls, from a public package or the modules of `classes`."""
    modules = _find_modules(classes)
    names = sorted(modules.keys() & re.findall(r"(?<![.\w])(\w+)[(.]", code))
    imports = (
        f"from {module} import {', '.join(name for name in names if modules[name] == module)}"
        for module in sorted({modules[name] for name in names})
    )
    return "\n".join([*imports, code])
