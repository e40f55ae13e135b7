"""Digests that identify functions and settings across processes, and their JSON representation.

A user's function is identified by its `version`, its source text and its state: defaults, closure variables
or, for a callable object, attributes. `version` covers other dependencies, such as globals and callees.
"""

import hashlib
import inspect
from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

from fpwb.common.parameters import Parameters, get_function_name


def hash_repr(value: Any) -> str:
    """Return the SHA-256 hex digest of `repr(value)`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


def compute_digest(value: Any) -> str | None:
    """Hash a function, or settings that may hold functions. Return None if source text is unavailable."""
    try:
        return hash_repr(_extract_state(value))
    except Exception:  # Inspecting or hashing a user's object can raise any exception.
        return None


def has_versions(value: Any) -> bool:
    """Return whether every user's function in `value`, a sequence or settings, has a `version`."""
    if isinstance(value, tuple | list):
        return all(map(has_versions, value))
    if isinstance(value, Parameters) and not has_versions(list(vars(value).values())):
        return False
    return not callable(value) or _is_fpwb_code(value) or getattr(value, "version", None) is not None


def _is_fpwb_code(value: Any) -> bool:
    """Return whether `value` is defined in fpwb, and thus covered by the code digest."""
    if isinstance(value, FunctionType):  # Unlike __module__, __globals__ is unaffected by functools.wraps.
        return value.__globals__.get("__name__", "").startswith("fpwb.") and not value.__closure__
    return (value if isinstance(value, type) else type(value)).__module__.startswith("fpwb.")


def _extract_state(value: Any) -> Any:
    """Convert `value` to nested built-in values that determine its behavior."""
    match value:
        case None | str() | int() | float() | ModuleType():
            return repr(value)
        case tuple() | list():
            return [_extract_state(item) for item in value]
        case dict():
            return _extract_state(list(value.items()))
        case FunctionType() | type() if _is_fpwb_code(value):
            return value.__module__, value.__qualname__
        case FunctionType():
            nonlocals = inspect.getclosurevars(value).nonlocals
            closure = [item for name, item in nonlocals.items() if name != "__class__"]  # added by super()
            state = [getattr(value, "version", None), value.__defaults__, value.__kwdefaults__, closure]
            return value.__module__, _get_source(value.__code__), _extract_state(state)
        case MethodType():
            return _extract_state(value.__func__), _extract_instance_state(value.__self__)
        case partial():
            return _extract_state([value.func, value.args, value.keywords, vars(value)])
        case staticmethod(__func__=function) | classmethod(__func__=function):
            return _extract_state(function)
        case property(fget=function) | cached_property(func=function):
            return _extract_state(function)
        case type():
            return [_extract_class_state(base) for base in value.__mro__[:-1]]
    if isinstance(value, Parameters) or inspect.isfunction(inspect.getattr_static(value, "__call__", None)):
        return _extract_instance_state(value)
    if hasattr(value, "__wrapped__"):  # a numba dispatcher or a functools.cache wrapper
        return _extract_state([getattr(value, "version", None), value.__wrapped__])
    return joblib.hash(value)


def _extract_instance_state(instance: Any) -> Any:
    return _extract_state([type(instance), instance.__getstate__()])


def _extract_class_state(class_: type) -> Any:
    """Extract a class's methods and constants. The instance state covers the effect of `__init__`."""
    if _is_fpwb_code(class_):
        return class_.__qualname__
    members = {name: value for name, value in vars(class_).items() if name == "__call__" or name[:2] != "__"}
    members.pop("_abc_impl", None)
    return _extract_state(members)


def _get_source(code: CodeType) -> str:
    """Return a function's source text. Raise LookupError for a lambda, or if its file has been modified."""
    path = Path(code.co_filename)
    if code.co_name == "<lambda>" or (path.is_file() and code not in _list_code_objects(path.read_bytes())):
        raise LookupError(f"The source text of {code.co_name} is unavailable.")
    return inspect.getsource(code)


@lru_cache(maxsize=16)
def _list_code_objects(source: bytes) -> list[CodeType]:
    code_objects = [compile(source, "", "exec", dont_inherit=True)]
    for code in code_objects:  # breadth-first: the list grows during the iteration
        code_objects += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return code_objects


def serialize_setting(setting: Any) -> Any:
    """Convert a setting to JSON types. A function is represented by its name and version."""
    if isinstance(setting, Parameters):
        return {"type": type(setting).__name__, "values": serialize_setting(setting.values())}
    if isinstance(setting, Mapping):
        return {str(name): serialize_setting(value) for name, value in setting.items()}
    if isinstance(setting, list | tuple | range | np.ndarray):
        return [serialize_setting(value) for value in setting]
    if hasattr(setting, "get_params") and not isinstance(setting, type):
        return {"type": type(setting).__name__, "values": serialize_setting(setting.get_params(deep=False))}
    if callable(setting):
        version = serialize_setting(getattr(setting, "version", None))
        return {"function": get_function_name(setting), "version": version}
    value = setting.item() if isinstance(setting, np.generic) else setting
    return value if isinstance(value, str | int | float | None) else repr(value)
