"""Text and tables in LaTeX and Markdown, for the leaderboard's exports and a study's report."""

import re
import unicodedata
from collections.abc import Iterable

# Braces keep a name that starts with [ or * from being read as an argument of the \\ before it.
_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_LATEX |= {
    mark: f"\\text{name}{{}}"
    for mark, name in zip(
        "\\~^<>|`", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar", "asciigrave"], strict=True
    )
}
_LATEX |= {mark: f"$\\{name}$" for mark, name in zip("≤≥≈→", ("leq", "geq", "approx", "rightarrow"), strict=True)}
_LATEX |= {"−": "$-$", "–": "--", "“": "``", "”": "''"}
# pdfLaTeX has Greek only in mathematics, and names of systems are full of it.
_LATEX |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].replace('LAMDA', 'LAMBDA').lower()}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX |= {letter: _LATEX[letter.lower()][:2] + _LATEX[letter.lower()][2:].title() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}


def escape_latex(text: str) -> str:
    # TeX would join a doubled hyphen, comma or apostrophe into another mark.
    pieces = re.split(r"(?<=-)(?=-)|(?<=,)(?=,)|(?<=')(?=')", " ".join(text.split()))
    return "{}".join("".join(_LATEX.get(letter, letter) for letter in piece) for piece in pieces)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&$#])", r"\\\1", " ".join(text.split()))


def latex_table(
    alignment: str, body: Iterable[str], caption: str, *, environment: str = "table", comments: Iterable[str] = ()
) -> str:
    """`body` holds lines of LaTeX, and the caption and the comments plain text. A table that is too wide shrinks."""
    return "\n".join(
        [
            "% Needs \\usepackage{booktabs,graphicx}.",
            *(f"% {' '.join(comment.split())}" for comment in comments),
            f"\\begin{{{environment}}}",
            "  \\centering",
            "  \\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%",
            f"  \\begin{{tabular}}{{{alignment}}}",
            "    \\toprule",
            *body,
            "    \\bottomrule",
            "  \\end{tabular}}",
            f"  \\caption{{{escape_latex(caption)}}}",
            f"\\end{{{environment}}}\n",
        ]
    )
