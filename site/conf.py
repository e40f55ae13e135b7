"""The course, the manual and a reference as one offline site. Notebooks show their stored outputs."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from pygments.lexers import TextLexer

import fpwb

sys.path.append(str(Path(__file__).parent))
from slides import list_decks, write_decks

project, release = "fpwb", fpwb.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx-mathjax-offline",
]
root_doc = "site/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*", "notebooks/*", "site/*"]
html_theme, html_title = "furo", "fpwb"
html_extra_path = ["index.html"]
html_static_path, html_css_files = ["static"], ["site.css"]
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # A browser refuses to fetch the summaries from the file system.

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
default_role = "code"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = python_use_unqualified_type_names = True
maximum_signature_line_length = 90
add_module_names = napoleon_google_docstring = napoleon_use_rtype = False
napoleon_use_ivar = strip_signature_backslash = True  # The second keeps the underscore of `print_`.


def write_reference(app, page, source):
    """Append a section for each package's export list. A name appears once, in the outermost package."""
    if page != "site/reference":
        return
    subpackages = [module.name for module in pkgutil.walk_packages(fpwb.__path__, "fpwb.") if module.ispkg]
    documented = set()
    for package in map(import_module, ["fpwb", *subpackages]):
        exports = {name: getattr(package, name) for name in getattr(package, "__all__", ())}
        names = [name for name, value in exports.items() if callable(value) and id(value) not in documented]
        documented |= set(map(id, exports.values()))
        if names:
            directive = f".. automodule:: {package.__name__}\n   :members: {', '.join(names)}"
            source[0] += f"\n## {package.__name__}\n```{{eval-rst}}\n{directive}\n```\n"


def setup(app):
    app.connect("build-finished", write_decks)
    app.connect("source-read", list_decks)
    app.connect("source-read", write_reference)
    # scikit-learn adds metadata routing methods, such as set_fit_request, to each estimator.
    app.connect("autodoc-skip-member", lambda app, what, name, *_: name.endswith("_request") or None)
    app.add_lexer("csv", TextLexer)
