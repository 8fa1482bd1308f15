"""The code on the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^ *```{language}\b.*\n((?s:.*?))^ *```", text, re.MULTILINE)


def run(page, index, changes=()):
    """Runs a page's Python block, with the `changes` that make it quick, and gives its names."""
    code, names = blocks(page, "python")[index], {}
    for old, new in dict(changes).items():
        assert old in code
        code = code.replace(old, new)
    exec(compile(code, f"<{page}>", "exec"), names)
    return names
