"""Compiles downloaded LaTeX, to check what a reader of the paper would see."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest


def compiled_text(latex):
    """The text of the PDF, laid out in lines. `latex` is a whole document or a table."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        left_out = pytest.fail if os.environ.get("CI") else pytest.skip
        left_out("LaTeX left out: install texlive-latex-base, texlive-latex-recommended and poppler-utils")
    latex = latex.decode() if isinstance(latex, bytes) else latex
    if "\\documentclass" not in latex:
        latex = (
            f"\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n{latex}\\end{{document}}"
        )
    with TemporaryDirectory() as folder:
        Path(folder, "paper.tex").write_text(latex, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert run.returncode == 0, run.stdout[-2000:]
        return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, encoding="utf-8")


def compiled_rows(latex):
    """Each line of the PDF with single spaces, such as "Ours 3.79* 3.87"."""
    return [" ".join(line.split()) for line in compiled_text(latex).splitlines() if line.strip()]
