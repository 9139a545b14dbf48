"""Synthetic runs, for testing and timing the code that reads results."""

import hashlib
import json
from functools import cache

import numpy as np

from hyperntm.formats import parse_genome, to_json
from hyperntm.recipes import resolve
from hyperntm_job.champions.lookup import LoadedGenome
from hyperntm_job.registry import Registry
from hyperntm_job.registry.writing import PlannedRun, add_members
from hyperntm_job.reporting.statistics import published
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import AttemptEnd, JournalEntry, Result, RunRecord, StoredScore
from hyperntm_job.store import open_store
from hyperntm_job.studies.manifest import Manifest, StudyRepository, WorkItem
from support.samples import CONTROLLER, SOLVED

resolve_cached = cache(resolve)
EMPTY_CURVE_FILE = Curve().to_bytes()


@cache
def load_champion(encoding, bits):
    if encoding == "direct":
        return parse_genome(CONTROLLER.read_bytes())
    genome = parse_genome(SOLVED.read_bytes())
    return type(genome)(genome.machine.replace(bits=bits), 6, 3, genome.genes)


class SyntheticStudy:
    """Writes runs to the default store and its index. `curves` stores every generation."""

    def __init__(self, name, curves=False, db=None):
        self.name, self.curves, self.stages, self.seeds = name, curves, [], 0
        self.store, self.cells, self.items = open_store(), {}, {}
        self.registry = Registry(self.store, db)

    def add(
        self,
        stage,
        outcomes,
        recipe="robust",
        bits=3,
        parents=(),
        long_scores=(),
        label=None,
        first_seed=None,
        **changes,
    ):
        """An outcome is the generation of a solution, None if there was none, or "pending".

        `long` gives the first runs' scores on long episodes; the others score 1.
        `label` replaces the recipe's name.
        """
        self.stages += [stage] * (stage not in self.stages)
        settings, records, curve_files = resolve_cached(recipe, bits=bits, **changes), [], {}
        for number, outcome in enumerate(outcomes):
            start = None
            if parents:
                parent = parents[number % len(parents)]
                start = LoadedGenome(
                    load_champion("hyperneat", parent.spec.settings["bits"]), parent
                ).to_starting_genome()
            self.seeds += 1
            seed = self.seeds if first_seed is None else first_seed + number
            record = RunRecord(
                self.store, build_evolution_spec(label or recipe, settings, seed, start)
            )
            score = long_scores[number] if number < len(long_scores) else 1
            if outcome != "pending":
                record, curve_files[record.run_id] = _finish_record(
                    record, outcome, score, self.curves
                )
            records.append(record)
        specs = [record.spec for record in records]
        cells = self.cells.setdefault(stage, [])
        items = [WorkItem(s.run_id, len(cells), s.seed, s.start and s.start.parent) for s in specs]
        cells.append(build_evolution_spec(label or recipe, settings, 0))
        self._write_manifest(stage, self.stages.index(stage), items)
        add_stage_members(self.registry, self.name, stage, self.stages.index(stage), specs)
        finished = [record for record in records if record.result]
        for record in finished:
            write_document(record.store, record.get_key("spec.json"), record.spec)
            write_document(
                record.store, record.get_entry_key(1), JournalEntry(event=record.last_event)
            )
            write_file(
                record.store, record.get_file_key("curve.npz", 0), curve_files[record.run_id]
            )
        self.registry.index_runs((record, Curve()) for record in finished)
        return records

    def scale(self, records, scores):
        """Plan a test at 1,000 bits for each run, and give the first ones their scores."""
        self._write_manifest(
            "scale", 99, [WorkItem(record.run_id, scale=1000) for record in records]
        )
        add_stage_members(
            self.registry, self.name, "scale", 99, [record.spec for record in records], 1000
        )
        for record, value in zip(records, scores, strict=False):
            score = StoredScore(test="scaling", bits=1000, value=value)
            write_document(self.store, record.get_key("scores/scaling-1000.json"), score)
            self.registry.index_runs(
                [(RunRecord(self.store, record.spec, record.journal, (score,)), Curve())]
            )

    def _write_manifest(self, stage, position, items):
        self.items.setdefault(stage, []).extend(items)
        manifest = Manifest.model_construct(
            study=self.name,
            stage=stage,
            position=position,
            digest="",
            pack=1,
            cells=self.cells.get(stage, []),
            items=self.items[stage],
        )
        write_document(
            self.store,
            StudyRepository(self.store, self.name).get_key("manifest.json", stage),
            manifest,
        )


def add_stage_members(registry, study, stage, position, specs, scale_bits=0):
    """Unlike `Registry.replace_stage`, this keeps the stage's earlier members."""
    stage_row = {"store": registry.store_key, "study": study, "stage": stage, "position": position}
    with registry.transaction(write=True) as connection:
        add_members(connection, stage_row, [PlannedRun(s.run_id, s, scale_bits) for s in specs])


def write_file(store, key, data):
    """Without `Store.put`, whose fsync calls would take most of a test's time."""
    path = store.root / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def write_document(store, key, document):
    write_file(store, key, json.dumps({"format": 1} | document.model_dump(mode="json")).encode())


def write_champions(records):
    """Write the champions' files to the store, so that the report can draw them."""
    for record in records:
        write_file(
            record.store, record.get_file_key("champion.json", 0), _get_champion_file(record)
        )


def add_paper_runs(study):
    """The paper's study with exactly its published counts. Returns all the runs."""
    rng, cells = np.random.default_rng(0), {}
    for (recipe, chain), row in (published.TRAINING | published.TRANSFER).items():
        times = rng.exponential(row.mean_generations or 1, row.solved).clip(1, 10_000)
        outcomes = [*map(int, times), *[None] * (row.runs - row.solved)]
        parents = [r for r in cells.get((recipe, chain[:-1]), ()) if r.result.solved]
        stage = "-".join(["transfer", *map(str, chain)]) if parents else recipe[len("paper-") :]
        long_scores = [0.6] * (row.solved - row.generalise)
        cells[recipe, chain] = study.add(stage, outcomes, recipe, chain[-1], parents, long_scores)
    for key, (tested, scale) in published.SCALING.items():
        study.scale(cells[key][:tested], [0.5] * (tested - scale) + [1] * scale)
    return [record for records in cells.values() for record in records]


def _finish_record(record, solved_at, long_scores, has_curve):
    """The finished record, and its curve file."""
    rng, steps = np.random.default_rng(record.spec.seed), solved_at or record.spec.budget
    fitness = rng.uniform(0.999, 1) if solved_at else rng.uniform(0.6, 0.9)
    generations = np.arange(1, steps + 1)
    rise = (fitness - 0.5) * (np.log1p(generations) / np.log1p(steps)) ** 2
    evaluations = generations * record.spec.settings["population"]
    columns = {"step": generations, "evaluations": evaluations, "fitness": 0.5 + rise}
    curve_file = Curve.from_columns(columns).to_bytes() if has_curve else EMPTY_CURVE_FILE
    result = Result(
        solved=bool(solved_at),
        solved_at=solved_at,
        steps=steps,
        evaluations=int(evaluations[-1]),
        fitness=fitness,
        champion="champion.json",
        size=1,
        tests={"testing": fitness - 0.001, "generalisation": long_scores},
        search_cpu_seconds=steps / 100,
        files={
            "champion.json": hashlib.sha256(_get_champion_file(record)).hexdigest(),
            "curve.npz": hashlib.sha256(curve_file).hexdigest(),
        },
    )
    ending = AttemptEnd(reason="finished", ended_at=0, first_step=0, last_step=steps, result=result)
    return RunRecord(record.store, record.spec, (ending,)), curve_file


def _get_champion_file(record):
    return _serialize_champion(record.spec.settings["encoding"], record.spec.settings["bits"])


@cache
def _serialize_champion(encoding, bits):
    return to_json(load_champion(encoding, bits)).encode()
