from captioning.runs.management.shared import ToolCommand
from captioning.runs.tools import ImportFeatures


class Command(ToolCommand):
    tool = ImportFeatures
