from annotation.kinds.base import Kind
from annotation.kinds.likert import Likert
from annotation.kinds.pairs import Pairs
from annotation.models import Study

KINDS: dict[str, Kind] = {"likert": Likert(), "pairs": Pairs()}


def kind_of(study: Study) -> Kind:
    return KINDS[study.kind]
