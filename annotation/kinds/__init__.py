from annotation.kinds.base import Kind
from annotation.kinds.imported import Imported
from annotation.kinds.likert import Grid, Likert
from annotation.kinds.pairs import Pairs
from annotation.kinds.preference import Preference
from annotation.kinds.writing import Writing

KINDS: dict[str, Kind] = {
    "likert": Likert(),
    "grid": Grid(),
    "pairs": Pairs(),
    "preference": Preference(),
    "writing": Writing(),
    "imported": Imported(),
}
