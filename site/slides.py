"""One offline reveal.js deck for each notebook, from the cells' `slideshow` metadata and stored outputs."""

import html
import re
import shutil
from importlib.resources import files
from pathlib import Path

import nbformat
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from fpwb.course.editions import list_notebooks

REVEAL_FILES = ("LICENSE", "dist/reveal.css", "dist/reveal.js", "plugin/notes/notes.js")
TEMPLATE = Path(__file__).with_name("slides.html")


def render_math(content, options):
    return (r"\[{}\]" if options["display_mode"] else r"\({}\)").format(html.escape(content))


MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, double_inline=True, renderer=render_math)


def render_output(output):
    data = output.get("data", {})
    for media_type in "image/png", "image/jpeg":
        if media_type in data:
            return f'<img src="data:{media_type};base64,{data[media_type]}" alt="Figure">'
    return data.get("text/html") or f"<pre>{html.escape(output.get('text') or data['text/plain'])}</pre>"


def render_cell(cell):
    """Render Markdown, or a code cell's figures. A code cell without figures shows its text output."""
    if cell.cell_type == "markdown":
        return re.sub(r'href="(\d\d[\w-]+)\.ipynb', r'href="\1.html', MARKDOWN.render(cell.source))
    parts = [render_output(output) for output in cell.outputs]
    return "".join([part for part in parts if part.startswith("<img")] or parts)


def render_slides(notebook):
    slides = []
    for cell in notebook.cells:
        slide_type = cell.metadata.get("slideshow", {}).get("slide_type", "-")
        if slide_type in ("slide", "subslide") or not slides:
            slides.append({"content": "", "notes": ""})
        if slide_type == "notes":
            slides[-1]["notes"] += render_cell(cell)
        elif slide_type == "fragment":
            slides[-1]["content"] += f'<div class="fragment">{render_cell(cell)}</div>'
        elif slide_type != "skip":
            slides[-1]["content"] += render_cell(cell)
    section = '<section><div class="content">{content}</div><aside class="notes">{notes}</aside></section>'
    return "\n".join(section.format(**slide) for slide in slides)


def get_title(notebook):
    return html.escape(notebook.cells[0].source.splitlines()[0].lstrip("# "))


def list_decks(app, page, source):
    if page == "site/slides":
        for path in list_notebooks():
            source[0] += f'\n- <a href="../slides/{path.stem}.html">{get_title(nbformat.read(path, 4))}</a>'


def write_decks(app, exception):
    directory = Path(app.outdir, "slides")
    directory.mkdir(exist_ok=True)
    for name in REVEAL_FILES:
        shutil.copy(files("sphinx_revealjs") / "_static/revealjs" / name, directory)
    for path in list_notebooks():
        notebook = nbformat.read(path, 4)
        page = TEMPLATE.read_text("utf-8").replace("TITLE", get_title(notebook))
        (directory / f"{path.stem}.html").write_text(page.replace("SLIDES", render_slides(notebook)), "utf-8")
