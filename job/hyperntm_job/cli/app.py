"""The commands, and the conversion of errors to exit codes.

Only the invoked command's module is imported. It imports everything but Typer and this package
lazily, so that `--help`, which imports them all, is fast.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
lazy from importlib.metadata import version

import typer

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import output
from hyperntm_job.runtime.errors import RETRY_EXIT_CODE, Interrupted, TransientError
lazy from hyperntm_job.cli import (
    curves,
    database,
    genomes,
    manage,
    recipes,
    results,
    resume,
    run,
    runs,
    scale,
    show,
    study,
    train,
    worker,
)

# In the order of `--help`. Each lambda imports the module that has the command's function or group.
COMMANDS: dict[str, Callable[[], Callable[..., None] | typer.Typer]] = {
    "run": lambda: run.run_evolution,
    "train": lambda: train.run_training,
    "resume": lambda: resume.resume_run,
    "runs": lambda: runs.list_runs,
    "show": lambda: show.show_run,
    "curves": lambda: curves.print_curves,
    "tag": lambda: manage.tag_runs,
    "rm": lambda: manage.remove_runs,
    "scale": lambda: scale.scale_champions,
    "evaluate": lambda: genomes.evaluate_champion,
    "export": lambda: genomes.export_genome,
    "trace": lambda: genomes.trace_genome,
    "explain": lambda: genomes.explain_genome,
    "recipes": lambda: recipes.show_recipes,
    "stats": lambda: results.show_statistics,
    "compare": lambda: results.compare_groups,
    "report": lambda: results.write_report,
    "worker": lambda: worker.run_job,
    "study": lambda: study.app,
    "db": lambda: database.app,
}


def build_app(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(parse_global_options)
    for name in names:
        if isinstance(command := COMMANDS[name](), typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(version("hyperntm"))
        raise typer.Exit


def parse_global_options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Evolve networks with an external memory, many runs at a time."""


def invoke(arguments: Sequence[str]) -> int:
    """Execute one command line and return its exit code."""
    output.configure_logging()
    tokens = list(arguments) or ["--help"]
    command = typer.main.get_command(build_app(tokens[:1] if tokens[0] in COMMANDS else COMMANDS))
    is_machine_readable = "--help" not in tokens and {"--json", "--csv"} & set(tokens)
    try:
        with output.reserve_stdout() if is_machine_readable else nullcontext():
            return command.main(tokens, "hyperntm", standalone_mode=False) or 0
    except typer.TyperException as error:
        return output.print_error(error.format_message(), 2)
    except InputError as error:
        return output.print_error(error, 2)
    except TransientError as error:
        return output.print_error(error, RETRY_EXIT_CODE)
    except Interrupted:
        output.print_stderr("Interrupted. Repeat the command to resume.")
        return RETRY_EXIT_CODE
