"""What mkdocs.yml adds to the manual's build."""

import gc
import re
from pathlib import Path

import griffe

_TEMPLATE = Path(__file__).parents[1] / "benchmarks" / "performance.template.md"
_SECTION = re.compile(r"^## .*$", re.MULTILINE)

gc.set_threshold(100_000)  # reading the source makes many objects and little garbage


class FieldComments(griffe.Extension):
    """The comment at the end of a field's line is its documentation."""

    def on_attribute_instance(self, *, attr, **_):
        if attr.parent.is_class and attr.docstring is None:
            comment = attr.lines[-1].partition("  # ")[2]
            if comment and not comment.startswith(("type:", "noqa")):
                attr.docstring = griffe.Docstring(comment, parent=attr)


class Signatures(griffe.Extension):
    """A class that is made by `__new__` shows its parameters, and a default that is a named number shows the number."""

    def on_class_members(self, *, cls, **_):
        if "__new__" in cls.members and "__init__" not in cls.members:
            cls.members["__init__"] = cls.members["__new__"]

    def on_function(self, *, func, **_):
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprName) and parameter.default.name.isupper():
                parameter.default = func.package.modules_collection[parameter.default.canonical_path].value


def on_page_markdown(markdown, page, **_):
    """The performance page leaves out sections that have no results. Links to those land on a line that says so."""
    if page.file.src_uri != "performance.md":
        return markdown
    present = _SECTION.findall(markdown)
    absent = [title for title in _SECTION.findall(_TEMPLATE.read_text(encoding="utf-8")) if title not in present]
    return markdown + "".join(f"\n{title}\n\nNo results are recorded.\n" for title in absent)
