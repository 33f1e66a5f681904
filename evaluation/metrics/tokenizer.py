"""Penn Treebank tokens, in lower case and without punctuation."""

import re
from collections.abc import Iterable

_TOKEN = re.compile(r"\w+(?=n't)|n't|'s\b|\w+(?:[-/.]\w+)*")


def tokenize(captions: Iterable[str]) -> list[str]:
    return [" ".join(_TOKEN.findall(caption.lower())) for caption in captions]
