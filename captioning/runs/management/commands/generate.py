from captioning.runs.management.shared import ToolCommand
from captioning.runs.tools import Generate


class Command(ToolCommand):
    tool = Generate
