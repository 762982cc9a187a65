"""Sphinx's settings. `./dev docs` builds the site.

The pages are plain Markdown, so that they read well in the repository. What only the site needs is
added here as they are read: the front page, the navigation, and the references of C++ and Python.
"""

import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

project = "Copse"
extensions = ["autoapi.extension", "breathe", "myst_parser"]
myst_heading_anchors = 3
default_role = "code"
highlight_language = "none"

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False

breathe_projects = {project: str(ROOT / "build/doxygen/xml")}
breathe_default_project = project
suppress_warnings = ["duplicate_declaration.cpp"]  # Each header opens the namespace again.
cpp_maximum_signature_line_length = python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

autoapi_dirs = [str(ROOT / "python/copse")]
autoapi_file_patterns = ["*.pyi", "*.py"]
autoapi_generate_api_docs = False


def directive(name: str, *lines: str) -> str:
    return "\n".join([f"\n```{{{name}}}", *lines, "```\n"])


def front_page() -> str:
    """The README, with a part of the navigation for each of its tables of pages."""
    readme = (ROOT / "README.md").read_text()
    page = re.sub(r"\]\((?!docs/)", "](../", readme).replace("](docs/", "](")
    for title, rows in re.findall(r"^\| (\w+) \| Topic \|\n((?:\|.*\n)+)", page, re.MULTILINE):
        caption = [] if title == "Page" else [f":caption: {title}"]
        page += directive("toctree", ":hidden:", *caption, *re.findall(r"\]\((.*?)\.md\)", rows))
    return page


def cpp_reference() -> str:
    public = (
        "innernamespace innerclass briefdescription detaileddescription define enum typedef var"
    )
    public += (
        " func friend public-type public-func public-attrib public-static-func public-static-attrib"
    )
    sections = ""
    for header in sorted((ROOT / "include").rglob("*.h")):
        name = header.relative_to(ROOT / "include")
        sections += f"\n## `<{name}>`\n"
        sections += directive(
            "eval-rst", f".. doxygenfile:: {header.name}", f"   :sections: {public}"
        )
    return sections


def python_reference() -> str:
    sections = ""
    for module in ("copse", "copse.init", "copse.training"):
        sections += f"\n## `{module}`\n"
        options = ["   :members:", "   :imported-members:", "   :undoc-members:"]
        options.append("   :special-members: __call__")
        sections += directive("eval-rst", f".. autoapimodule:: {module}", *options)
    return sections


def complete_page(_app: Any, name: str, source: list[str]) -> None:
    if name == "index":
        source[0] = front_page()
    elif name == "reference/cpp-api":
        source[0] += cpp_reference()
    elif name == "reference/python-api":
        source[0] += python_reference()


def setup(app: Any) -> None:
    app.connect("source-read", complete_page)
