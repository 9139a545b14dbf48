"""NEAT's settings. The defaults are those of the recipe `paper-seeded`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hyperntm.config.settings import Proportion, Settings

MAX_SPECIES = 16  # the lanes of one vector

RelativeProbability = Annotated[float, Field(ge=0, le=1e6)]


class NeatSettings(Settings):
    original_fields = Settings.original_fields.union(
        """start initial_links frozen_gate population species elitism selection crossover
        interspecies weight_range mutate_weights add_node add_link delete_link ceiling
        relative_ceiling prune""".split()
    )

    start: Literal["locality", "random"] = "locality"
    initial_links: Proportion = 1.0
    frozen_gate: bool = False
    population: int = Field(500, ge=2, le=100_000)
    species: int = Field(10, ge=1, le=MAX_SPECIES)
    elitism: float = Field(0.02, ge=0, le=0.9)
    selection: float = Field(0.2, gt=0, le=1)
    crossover: Proportion = 0.5
    interspecies: Proportion = 0.01
    weight_range: float = Field(1.0, gt=0, le=1000)
    mutate_weights: RelativeProbability = 0.988
    add_node: RelativeProbability = 0.001
    add_link: RelativeProbability = 0.01
    delete_link: RelativeProbability = 0.001
    ceiling: float = Field(10.0, gt=0)
    relative_ceiling: bool = True
    prune: bool = True

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.population < self.species:
            raise ValueError(
                f"a population of {self.population} cannot fill {self.species} species"
            )
        if not self.mutate_weights + self.add_node + self.add_link + self.delete_link:
            raise ValueError("mutate_weights, add_node, add_link and delete_link are all 0")
        if self.start == "locality" and self.encoding != "hyperneat":
            raise ValueError("start = 'locality' needs encoding = 'hyperneat'")
        if self.frozen_gate and self.start != "locality":
            raise ValueError("frozen_gate needs start = 'locality'")
        if self.parent_selection != "truncation" and self.sampling == "stream":
            raise ValueError(
                f"parent_selection = {self.parent_selection!r} compares genomes on the same "
                "episodes, so it needs sampling = 'fixed' or 'fresh', not 'stream'"
            )
        return self

    def minimize_workload(self) -> Self:
        return super().minimize_workload().replace(population=2, species=1)
