"""Import rules: a layer imports only earlier layers, and no two directories import each other."""

import ast
import graphlib
import inspect
import re
import sys
import tomllib
from annotationlib import Format
from collections import Counter
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import fpwb

PACKAGE = Path(fpwb.__file__).parent
LAYERS = """common ridges core capture prints texture classify minutiae io baselines search experiments views
course cli __main__""".split()  # noqa: SIM905
PACKAGES = sorted(
    ".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")
)


@cache
def list_imports():
    """List every import outside the `__init__` files, inside functions too, as (file, dotted name)."""
    imports = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - set(PACKAGE.rglob("__init__.py"))):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imports += [(path.relative_to(PACKAGE), prefix + alias.name) for alias in node.names]
    return imports


def find_defining_file(name):
    """Resolve a dotted name to its source file, through a package's exports if necessary."""
    parts = name.split(".")[1:]
    for length in range(len(parts), 0, -1):
        if (PACKAGE / (path := Path(*parts[:length]).with_suffix(".py"))).is_file():
            return path
    if (PACKAGE / Path(*parts)).is_dir():
        return Path(*parts, "__init__.py")
    stub = (PACKAGE / Path(*parts[:-1], "__init__.pyi")).read_text("utf-8")
    export = re.search(rf"^from (\S+) import {parts[-1]} as", stub, re.MULTILINE)
    if not export:  # such as fpwb.__version__
        return Path(*parts[:-1], "__init__.py")
    return find_defining_file(f"{name.rpartition('.')[0]}{export[1]}.{parts[-1]}")


def list_internal_imports():
    pairs = [(file, find_defining_file(name)) for file, name in list_imports() if name.startswith("fpwb.")]
    return [(file, target) for file, target in pairs if target != Path("__init__.py")]


def get_layer(file):
    return file.with_suffix("").parts[0]


def test_imports_point_to_earlier_layers():
    violations = [
        (str(file), str(target))
        for file, target in list_internal_imports()
        if LAYERS.index(get_layer(target)) > LAYERS.index(get_layer(file))
    ]
    assert violations == []


@pytest.mark.parametrize(("get_node", "min_count"), [(str, 100), (lambda file: str(file.parent), 20)])
def test_files_and_directories_have_no_import_cycle(get_node, min_count):
    sorter = graphlib.TopologicalSorter()
    for file, target in list_internal_imports():
        if get_node(file) != get_node(target):
            sorter.add(get_node(file), get_node(target))
    assert len(list(sorter.static_order())) > min_count  # A cycle raises CycleError.


def test_directories_have_few_modules():
    counts = Counter(path.parent for path in PACKAGE.rglob("[!_]*.py"))
    assert {str(directory): count for directory, count in counts.items() if count > 17} == {}


def test_every_imported_library_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    distributions = packages_distributions()
    modules = {name.split(".")[0] for _, name in list_imports()} - sys.stdlib_module_names - {"fpwb"}
    for module in modules:
        assert {name.lower().replace("_", "-") for name in distributions.get(module, [module])} & declared


def test_only_views_imports_plotting_libraries():
    libraries = ("matplotlib", "ipywidgets", "anywidget")
    assert {get_layer(file) for file, name in list_imports() if name.startswith(libraries)} == {"views"}


def test_nothing_is_unpickled():
    assert [
        file for file, name in list_imports() if name.startswith(("pickle", "shelve", "joblib.load"))
    ] == []
    assert [path.name for path in PACKAGE.rglob("*.py") if b"allow_pickle=True" in path.read_bytes()] == []


@pytest.mark.parametrize("package_name", PACKAGES)
def test_exported_functions_and_classes_have_numpydoc(package_name):
    package, incomplete = import_module(package_name), []
    for name in getattr(package, "__all__", ()):
        value = getattr(package, name)
        if not (inspect.isfunction(value) or inspect.isclass(value)):
            continue
        docstring = value.__doc__ or ""
        required = ["Examples\n"] * (package_name in ("fpwb", "fpwb.experiments"))
        if inspect.isfunction(value):
            signature = inspect.signature(value, annotation_format=Format.STRING)
            required += signature.parameters
            required += ["Parameters\n"] * bool(signature.parameters)
            required += ["Returns\n|Yields\n"] * (signature.return_annotation != "None")
        incomplete += [(name, text) for text in [r"\w", *required] if not re.search(text, docstring)]
    assert incomplete == []
