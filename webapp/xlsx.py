"""Streams rows as an Excel workbook.

Spreadsheet libraries write the whole file before its first byte can leave, so a large export would time out.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any
from xml.sax.saxutils import escape

SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_SCHEMAS = "http://schemas.openxmlformats.org"
_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class _Pipe(io.RawIOBase):
    """Collects what a zip file writes, until it is taken."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        taken, self.chunks = b"".join(self.chunks), []
        return taken


def stream(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[bytes]:
    pipe, sheets = _Pipe(), 0
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        while (first := list(islice(rows, 1))) or not sheets:
            sheets += 1
            with archive.open(f"xl/worksheets/sheet{sheets}.xml", "w") as sheet:
                sheet.write(f'<worksheet xmlns="{_SCHEMAS}/spreadsheetml/2006/main"><sheetData>'.encode())
                sheet_rows = chain([columns], first, islice(rows, SHEET_ROWS - 1))
                while batch := list(islice(sheet_rows, 2000)):
                    cells = zip(*map(_cells, zip(*batch, strict=True)), strict=True)
                    sheet.write("".join([f"<row>{''.join(row)}</row>" for row in cells]).encode())
                    yield pipe.take()
                sheet.write(b"</sheetData></worksheet>")
        for path, xml in _workbook(range(1, sheets + 1)).items():
            archive.writestr(path, xml)
    yield pipe.take()


def _cells(column: Sequence[Any]) -> list[str]:
    xml = {cell: _cell(cell) for cell in set(column)}
    return [xml[cell] for cell in column]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        text = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(value))
        return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    return "<c/>" if value is None else f"<c><v>{value + 0}</v></c>"


def _workbook(sheets: range) -> dict[str, str]:
    related = f"{_SCHEMAS}/officeDocument/2006/relationships"

    def relationships(kind: str, targets: list[str]) -> str:
        links = [f'<Relationship Id="r{n}" Type="{related}/{kind}" Target="{to}"/>' for n, to in enumerate(targets, 1)]
        return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(links)}</Relationships>'

    parts = {"workbook": "sheet.main"} | {f"worksheets/sheet{n}": "worksheet" for n in sheets}
    types = [f'<Override PartName="/xl/{p}.xml" ContentType="{_SPREADSHEET}.{t}+xml"/>' for p, t in parts.items()]
    tabs = [f'<sheet name="Sheet{n}" sheetId="{n}" r:id="r{n}"/>' for n in sheets]
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{"".join(types)}</Types>',
        "_rels/.rels": relationships("officeDocument", ["xl/workbook.xml"]),
        "xl/_rels/workbook.xml.rels": relationships("worksheet", [f"worksheets/sheet{n}.xml" for n in sheets]),
        "xl/workbook.xml": f'<workbook xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{related}">'
        f"<sheets>{''.join(tabs)}</sheets></workbook>",
    }
