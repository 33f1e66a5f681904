from annotation.models.answers import Answer, Slot
from annotation.models.probes import Example, Probe
from annotation.models.raters import Exclusion, Invitation, Rater, pseudonym
from annotation.models.studies import Contender, Credit, Item, Study

__all__ = [
    "Answer",
    "Contender",
    "Credit",
    "Example",
    "Exclusion",
    "Invitation",
    "Item",
    "Probe",
    "Rater",
    "Slot",
    "Study",
    "pseudonym",
]
