from collections.abc import Mapping
from typing import IO, Any

import orjson
from rest_framework import exceptions, parsers

MOST_LEVELS = 20


class JSONParser(parsers.JSONParser):
    """One object, of modest depth. orjson also refuses half a surrogate pair, which no reply or table could hold."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        try:
            document = orjson.loads(stream.read())
        except orjson.JSONDecodeError as error:
            raise exceptions.ParseError(f"The request is not valid JSON: {error}.") from None
        if not isinstance(document, dict):
            raise exceptions.ParseError("The request must be a JSON object.")
        level: list[Any] = [document]
        for _ in range(MOST_LEVELS):
            inner = (part.values() if isinstance(part, dict) else part for part in level)
            level = [value for values in inner for value in values if isinstance(value, dict | list)]
        if level:
            raise exceptions.ParseError(f"The request is nested more than {MOST_LEVELS} levels deep.")
        return document
