"""The result of `run` or `train`, as JSON or as text."""

from hyperntm_job.cli.output import print_json
from hyperntm_job.reporting.tabular import escape_unprintable
from hyperntm_job.run_types import get_run_type
from hyperntm_job.runs.record import RunRecord
lazy from hyperntm_job.reporting.diagnosis import Diagnosis


def print_result(record: RunRecord, as_json: bool, diagnosis: Diagnosis | None = None) -> None:
    spec, result = record.spec, record.get_result()
    headline, lines, json_fields = get_run_type(spec.kind).describe_result(record)
    if diagnosis:
        lines["diagnosis"], json_fields["diagnosis"] = diagnosis.summary, diagnosis._asdict()
    if as_json:
        document = {
            "run_id": spec.run_id,
            "recipe": spec.recipe,
            **{key: spec.settings[key] for key in ("task", "bits")},
            "seed": spec.seed,
            **json_fields,
            "search_cpu_seconds": result.search_cpu_seconds,
            "replay_differences": result.replay_differences,
            **result.tests,
            "champion": record.champion_address,
        }
        print_json(document)
    else:
        lines = {"run": f"{spec.run_id} ({spec.recipe}, seed {spec.seed})"} | lines
        body = (f"  {label:<15} {text}" for label, text in lines.items() if text)
        print(*map(escape_unprintable, [headline, *body]), sep="\n")
