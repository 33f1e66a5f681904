"""Hypothesis strategies that damage a sound file: its bytes, its cells, its JSON, or what it has packed."""

import gzip
import io
import json
import re
import zipfile

from hypothesis import strategies as st

ODD_VALUES = [None, True, -1, 0, 1.5, 1e308, 10**400, float("nan"), float("inf"), "", " ", "\0", "\ud83d", "²", "٣"]
ODD_VALUES += ["train", "a.jpg", "a.jpg#7", "x" * 3000, "['a', 1]", [], [[]], [None], [{}], {}, {"raw": []}, {"id": {}}]
PIECES = [
    piece.encode(errors="surrogatepass")
    for piece in [*"\t\n\r,;|\"'#[]{}:.-\\/\ufeff", "1e999", "9" * 5000, "total", "caption", *map(str, ODD_VALUES)]
]
PIECES += [b"\xff" * 4, b"\0" * 4, b"\x7f\xff\xff\xff"]


@st.composite
def _bytes(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        piece = draw(st.sampled_from(PIECES) | st.binary(max_size=4) | st.just(content[start : start + 80]))
        end = draw(st.sampled_from([start, start + 1, start + len(piece), start + 60, len(content)]))
        content = content[:start] + piece + content[end:]
    return content


@st.composite
def _words(draw, content):
    """Whole cells and attributes change, so that the file gets past the first checks."""
    parts = re.split(rb'([\t\n,;"<>])', content)
    for _ in range(draw(st.integers(1, 3))):
        parts[2 * draw(st.integers(0, len(parts) // 2))] = draw(st.sampled_from(PIECES) | st.sampled_from(parts))
    return b"".join(parts)


@st.composite
def odd_json(draw, value):
    """The value, with one part of it dropped or replaced."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 5:
        return draw(st.sampled_from(ODD_VALUES))
    value = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 5)) == 5:
        del value[key]
    else:
        value[key] = draw(odd_json(value[key]))
    return value


@st.composite
def _inside_zip(draw, content):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        chosen = draw(st.sampled_from([name for name in source.namelist() if not re.search("theme|docProps", name)]))
        for name in source.namelist():
            target.writestr(name, draw(damaged(name, source.read(name))) if name == chosen else source.read(name))
    return file.getvalue()


def damaged(name, content):
    ways = [_words(content), _bytes(content)]
    if name.endswith(".gz"):
        ways[0] = damaged(name[:-3], gzip.decompress(content)).map(lambda inner: gzip.compress(inner, 1, mtime=0))
    elif name.endswith((".zip", ".xlsx", ".npz")):
        ways[0] = _inside_zip(content)
    elif name.endswith(".json"):
        ways.insert(0, odd_json(json.loads(content)).flatmap(odd_or_same).map(lambda value: json.dumps(value).encode()))
    elif name.endswith(".jsonl"):
        rows = odd_json([json.loads(line) for line in content.splitlines()]).filter(lambda rows: type(rows) is list)
        ways.insert(0, rows.map(lambda rows: "\n".join(map(json.dumps, rows)).encode()))
    return st.one_of(ways)


def odd_or_same(value):
    return st.just(value) | odd_json(value)
