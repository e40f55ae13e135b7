"""Frozen parameter classes. Validation, docstrings, sliders and settings files share one declaration."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from fpwb.common.errors import FpwbError
from fpwb.common.files import PathLike, read_json, write_json

_FIRST_SECTION_OR_END = re.compile(r"\n\n[\w ]+\n-{3,}\n|\Z")


@dataclass(frozen=True)
class Declaration:
    """The type, range and documentation of one parameter.

    Parameters
    ----------
    default : bool, int, float or str
        Default value, which also fixes the type.
    reason : str
        Description of the parameter and its effect.
    unit : str
        Unit of a number.
    low, high : float
        Inclusive range of a number.
    choices : tuple
        Valid values of an enumeration.
    paper : optional
        Value in the published method, if it differs from `default`.
    label : str
        Label of the control. The default is the parameter's name.
    choice_labels : tuple of str
        Label of each of `choices`.
    """

    default: Any
    reason: str
    unit: str = ""
    low: float = 0
    high: float = 0
    choices: tuple[Any, ...] = ()
    paper: Any = None
    label: str = ""
    choice_labels: tuple[str, ...] = ()

    @property
    def _options(self) -> tuple[Any, ...]:
        return self.choices or ((True, False) if isinstance(self.default, bool) else ())

    @property
    def domain(self) -> str:
        """The valid values as text, such as "a number from 1 to 5 px"."""
        if self._options:
            return f"one of {', '.join(map(repr, self._options))}"
        type_name = "an integer" if isinstance(self.default, int) else "a number"
        return f"{type_name} from {self.low:g} to {self.high:g} {self.unit}".strip()

    def check_value(self, name: str, value: Any) -> Any:
        """Return `value` as a built-in type. Raise FpwbError, naming `name`, if it is outside the domain."""
        number_type: Any = Integral if isinstance(self.default, int) else Real
        if self._options:
            if not isinstance(value, list | dict) and value in self._options:
                return self._options[self._options.index(value)]
        elif isinstance(value, number_type) and type(value) is not bool and self.low <= value <= self.high:
            return type(self.default)(value)
        raise FpwbError(f"{name} is {value!r}; it must be {self.domain}.")


def declare_parameter(default: Any, reason: str, *, or_function: bool = False, **details: Any) -> Any:
    """Declare a field of a Parameters class.

    Parameters
    ----------
    default, reason, **details
        Fields of the Declaration.
    or_function : bool
        Also accept a function as the value.

    Returns
    -------
    dataclasses.Field
    """
    metadata = {"declared": Declaration(default, reason, **details), "or_function": or_function}
    return dataclasses.field(default=default, metadata=metadata)


def declare_stage(default: Parameters) -> Any:
    """Declare a field that accepts settings of the type of `default`, or a function that is the stage."""
    return dataclasses.field(default=default, metadata={"or_function": True})


def is_function(value: Any) -> bool:
    """Return whether `value` is a callable other than a class or a Parameters object."""
    return callable(value) and not isinstance(value, Parameters | type)


def get_function_name(function: Callable[..., Any]) -> str:
    """Return the name of a function, or the class name of a callable object."""
    return getattr(function, "__name__", type(function).__name__)


def _document_field(name: str, field: Any) -> str:
    """Return the numpydoc entry of a dataclass field, or of a bare Parameters default."""
    default, metadata = getattr(field, "default", field), getattr(field, "metadata", {})
    type_name = type(default).__name__ + (" or callable" if metadata.get("or_function") else "")
    if not (declaration := metadata.get("declared")):
        return f"{name} : {type_name}\n    {(type(default).__doc__ or '').partition('\n')[0]}"
    paper_note = "" if declaration.paper is None else f" The published method uses {declaration.paper!r}."
    description = f"{declaration.reason} Must be {declaration.domain}.{paper_note}"
    return f"{name} : {type_name}, default {default!r}\n    {description}"


@dataclass(frozen=True)
class Parameters:
    """Base of all parameter classes.

    A field is declared with `declare_parameter` or `declare_stage`, or defaults to a Parameters object.
    The Parameters section of a subclass's docstring is generated from those declarations.
    """

    def __init_subclass__(cls) -> None:
        # This runs before @dataclass, so the subclass's own fields are still class attributes.
        entries = [
            _document_field(name, field)
            for name, field in (cls.__dataclass_fields__ | vars(cls)).items()
            if isinstance(field, dataclasses.Field | Parameters)
        ]
        section = "\n\nParameters\n----------\n" + "\n".join(entries) if entries else ""
        docstring = inspect.cleandoc(cls.__doc__ or f"{cls.__name__} settings.")
        cls.__doc__ = _FIRST_SECTION_OR_END.sub(lambda match: section + match[0], docstring, count=1)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, or_function = getattr(self, field.name), field.metadata.get("or_function")
            if or_function and is_function(value):
                continue
            if declaration := field.metadata.get("declared"):
                object.__setattr__(self, field.name, declaration.check_value(field.name, value))
            elif not isinstance(value, type(field.default)):
                type_name = type(field.default).__name__ + (", or a function" if or_function else "")
                raise FpwbError(f"{field.name} is {value!r}; it must be an instance of {type_name}.")

    def _walk_fields(self, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
        """Yield the dotted name, declaration and value of each parameter."""
        for field in dataclasses.fields(self):
            if isinstance(value := getattr(self, field.name), Parameters):
                yield from value._walk_fields(f"{prefix}{field.name}.")
            else:
                yield prefix + field.name, field.metadata.get("declared"), value

    def get_declarations(self) -> dict[str, Declaration]:
        """Return each parameter's declaration by dotted name, such as "filters.border"."""
        return {name: spec for name, spec, value in self._walk_fields() if not is_function(value)}

    def values(self) -> dict[str, Any]:
        """Return each parameter's value by dotted name. A stage that is a function has one entry."""
        return {name: value for name, _, value in self._walk_fields()}

    def get_functions(self) -> dict[str, Callable[..., Any]]:
        """Return the stages that are functions, by dotted name."""
        return {name: value for name, value in self.values().items() if is_function(value)}

    def replace(self, changes: dict[str, Any] | None = None, /, **keyword_changes: Any) -> Self:
        """Return a copy with changed values.

        Parameters
        ----------
        changes : dict, optional
            New values by dotted name, such as ``{"filters.border": 10}``.
        **keyword_changes
            New values of top-level fields, such as ``bands=4``.

        Raises
        ------
        FpwbError
            If a name is unknown or a value is outside its range.
        """
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for name, value in ((changes or {}) | keyword_changes).items():
            head, _, tail = name.partition(".")
            if tail and is_function(values.get(head)):
                raise FpwbError(f"{head} is a function, so it has no parameter {tail!r}.")
            if head not in values or (tail and not isinstance(values[head], Parameters)):
                names = ", ".join(self.values())
                raise FpwbError(f"{type(self).__name__} has no {name!r}; its parameters are {names}.")
            values[head] = values[head].replace({tail: value}) if tail else value
        return type(self)(**values)

    @classmethod
    def paper(cls) -> Self:
        """Return the settings of the published method."""
        values = {name: declaration.paper for name, declaration in cls().get_declarations().items()}
        return cls().replace({name: value for name, value in values.items() if value is not None})

    def as_python(self) -> str:
        """Return a Python expression for these settings that names only the non-default values."""
        defaults, class_name = type(self)().values(), type(self).__name__
        changes = {
            name: get_function_name(value) if is_function(value) else repr(value)
            for name, value in self.values().items()
            if value != defaults.get(name)
        }
        if any("." in name for name in changes):
            entries = ", ".join(f"{name!r}: {text}" for name, text in changes.items())
            return f"{class_name}().replace({{{entries}}})"
        return f"{class_name}({', '.join(f'{name}={text}' for name, text in changes.items())})"

    def save(self, path: PathLike) -> None:
        """Write every value to the JSON file `path`. Raise FpwbError if a stage is a function."""
        if stages := " and ".join(self.get_functions()):
            raise FpwbError(f"A settings file cannot store the function in {stages}; set it after load().")
        write_json(path, "settings", {"type": type(self).__name__, "values": self.values()})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the settings file `path`. A parameter that is absent from the file keeps its default."""
        content = read_json(path, "settings")
        if content.get("type") != cls.__name__ or not isinstance(content.get("values"), dict):
            raise FpwbError(
                f"{path} contains {content.get('type')} settings; expected {cls.__name__} settings."
            )
        return cls().replace(content["values"])
