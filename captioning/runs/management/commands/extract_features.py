from captioning.runs.management.shared import ToolCommand
from captioning.runs.tools import ExtractFeatures


class Command(ToolCommand):
    tool = ExtractFeatures
