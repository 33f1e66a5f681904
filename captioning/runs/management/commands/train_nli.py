from captioning.runs.management.shared import ToolCommand
from captioning.runs.tools import TrainEntailment


class Command(ToolCommand):
    tool = TrainEntailment
