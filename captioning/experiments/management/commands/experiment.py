from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from captioning.experiments import actions, definitions, planning
from captioning.experiments.charts import draw_charts
from captioning.experiments.exports import FORMATS, SUFFIXES, export_results
from captioning.experiments.foreground import follow_experiment
from captioning.experiments.forms import PUBLISHED
from captioning.experiments.models import Experiment
from captioning.experiments.results import build_results
from captioning.recipes import list_presets, parse_changes
from evaluation.graphs.actions import SYSTEM_ENTAILMENT
from webapp.datasets.management.shared import find_dataset
from webapp.errors import UserError
from webapp.jobs.checks import check_storage
from webapp.jobs.models import Job
from webapp.management.base import ProductCommand


class Command(ProductCommand):
    help = "Train an experiment's rows and seeds, and print its table. Repeat it to resume, or to add rows or seeds."

    def add_arguments(self, parser: CommandParser) -> None:
        add, several = parser.add_argument, dict[str, Any](action="append", default=[])
        add("dataset", nargs="?", help="the dataset's name; with no arguments, the experiments are listed")
        add("experiment", nargs="?", help="one that ships, or a .toml file of your own")
        add("--preset", choices=[*list_presets(), PUBLISHED], help="the size of every run; by default the file's")
        add("--seeds", default="", metavar="0,1,2", help="or a range such as 0-4; by default the file's")
        add("--only", metavar="ROW,ROW", help="train only these rows; * matches anything", **several)
        add("--set", dest="assignments", metavar="KEY=VALUE", help="change a setting in every row", **several)
        add("--features", default="", help="the captioners'; by default the newest that are not a judge's")
        add(
            "--retriever", metavar="NAME", help="judge R@K with this trained one, or siglip; may be repeated", **several
        )
        add("--download-spice", action="store_true", help="let SPICE download Stanford CoreNLP (384 MB)")
        add("--format", choices=FORMATS, default="markdown")
        add("--save", type=Path, metavar="FILE", help="keep a .md, .tex, .csv, .json or .svg up to date", **several)
        mode = parser.add_mutually_exclusive_group().add_argument
        mode("--queue", action="store_true", help="leave the work to the workers, and return at once")
        mode("--report", action="store_true", help="train nothing: score the runs that exist, and print the table")

    def handle(self, *args: Any, dataset: str | None, experiment: str | None, **options: Any) -> None:
        if not dataset:
            for name, definition in definitions.list_shipped().items():
                self.stdout.write(f"{name:<18}{definition.title}")
            return
        if not experiment:
            raise UserError("Name a dataset and then an experiment. `captionlab experiment` alone lists them.")
        for path in options["save"]:
            if path.suffix not in [*SUFFIXES, ".svg"] or not path.parent.is_dir() or options["queue"]:
                raise UserError(
                    f"--save needs a {', '.join(SUFFIXES)} or .svg in a folder that exists, and no --queue."
                )
        with transaction.atomic():
            found = _define(dataset, experiment, options)
            only = [name.strip() for names in options["only"] for name in names.split(",")]
            wanted = found.definition.choose(only, definitions.parse_seeds(options["seeds"]))
        if options["queue"]:
            actions.start_experiment(found, wanted, None)
            self.stdout.write(f"Queued {found} as experiment {found.pk}.")
            return
        check_storage()
        steps = planning.plan_experiment(found, wanted, None, train=not options["report"])
        judged = f", judged by {', '.join(found.retrievers)}" if found.retrievers else ""
        self._tell(f"Experiment {found}, on the features {found.feature_set}{judged}.")
        self._follow(found, steps, options["format"], options["save"])

    def _follow(self, experiment: Experiment, steps: list[Job], file_format: str, paths: list[Path]) -> None:
        def after(step: Job, left: int) -> None:
            for line in [step.error] if step.can_retry else [step.result["summary"], *step.result["notes"]]:
                self._tell(f"  {line}")
            if step.kind in (planning.SCORE, SYSTEM_ENTAILMENT):
                _save(experiment, paths)

        lost = follow_experiment(experiment, steps, lambda step, left: self._tell(f"{left} left. {step.title}"), after)
        _save(experiment, paths)
        results = build_results(Experiment.objects.get(pk=experiment.pk))
        self.stdout.write(export_results(results, file_format).getvalue().decode(), ending="")
        if lost:
            cause = next((step for step in lost if step.started_at), lost[0])
            raise UserError(f"“{cause}” did not succeed. {cause.error} Repeat the command to try again.")

    def _tell(self, line: str) -> None:
        self.stderr.write(line, style_func=str)


def _define(dataset: str, file: str, options: dict[str, Any]) -> Experiment:
    text = None
    if file.lower().endswith(".toml"):
        file, text = Path(file).stem, definitions.decode_file(Path(file).read_bytes())
    return actions.define_experiment(
        find_dataset(dataset),
        None,
        file,
        text,
        preset="" if options["preset"] == PUBLISHED else options["preset"],
        changes=parse_changes(options["assignments"]),
        features=options["features"],
        retrievers=options["retriever"],
        download_spice=options["download_spice"],
    )


def _save(experiment: Experiment, paths: list[Path]) -> None:
    if not paths:
        return
    results = build_results(Experiment.objects.get(pk=experiment.pk))
    for path in paths:
        if path.suffix in SUFFIXES:
            path.write_bytes(export_results(results, SUFFIXES[path.suffix]).getvalue())
        else:
            for name, chart in draw_charts(results).items():
                path.with_stem(f"{path.stem}-{name}").write_text(chart, encoding="utf-8")
