"""Small studies. With a target of 0 a run is solved in its first generation."""

import json
from pathlib import Path

TINY_SETTINGS = {
    "recipe": "paper-seeded",
    "population": 20,
    "episodes": 4,
    "generations": 3,
    "target": 0,
}


def write_study(*stages, name="trial", path="study.toml"):
    lines = [f"name = {json.dumps(name)}"]
    for stage in stages:
        lines += [
            "",
            "[[stages]]",
            *(f"{key} = {_format_toml(value)}" for key, value in stage.items()),
        ]
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def _format_toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_format_toml(item)}' for key, item in value.items())} }}"
    return json.dumps(value)


def build_three_stages():
    return [
        {"name": "small", **TINY_SETTINGS, "bits": [2, 3], "runs": 3},
        {
            "name": "transfer",
            **TINY_SETTINGS,
            "bits": 5,
            "runs": 4,
            "from": {"stage": "small", "bits": 3},
        },
        {"name": "wide", "scale": 12, "from": {"stage": "transfer"}},
    ]


def read_champions(cli, *where):
    """The champion of each run of the study `trial`, byte for byte."""
    from hyperntm_job.store import read_address

    rows = cli("runs", "--where", "study=trial", "--json", *where).json
    return {row["run_id"]: read_address(row["champion"], 10**6) for row in rows}
