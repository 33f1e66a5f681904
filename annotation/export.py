import orjson
from django.http import StreamingHttpResponse

from annotation.kinds import kind_of
from annotation.models import Answer, Study
from annotation.verdicts import snli_records
from webapp.errors import UserError
from webapp.tables import CONTENT_TYPES, download, table_response


def ratings_response(study: Study, file_format: str, *, everything: bool, bom: bool) -> StreamingHttpResponse:
    """The answers that count or, with `everything`, all that was ever sent."""
    kind = kind_of(study)
    answers = study.answers.all() if everything else study.answers.filter(status=Answer.Status.COUNTED)
    name = f"{study.name}-{'all-answers' if everything else 'ratings'}"
    return table_response(name, file_format, kind.export_columns, kind.export_rows(study, answers), bom=bom)


def snli_response(study: Study) -> StreamingHttpResponse:
    if study.kind != "pairs":
        raise UserError("Only a pair study has entailment labels.")
    lines = (orjson.dumps(record) + b"\n" for record in snli_records(study))
    return download(f"{study.name}-snli.jsonl", CONTENT_TYPES["jsonl"], lines)
