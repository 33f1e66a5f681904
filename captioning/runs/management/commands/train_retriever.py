from captioning.runs.management.shared import ToolCommand
from captioning.runs.tools import TrainRetriever


class Command(ToolCommand):
    tool = TrainRetriever
