"""The settings of the `cma` search."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hyperntm.config.settings import Settings


class CmaSettings(Settings):
    original_fields = Settings.original_fields.union(
        ["algorithm", "population", "hidden_nodes", "episode_growth"]
    )

    algorithm: str = "cma"
    encoding: Literal["hyperneat", "direct", "cgp"] = "direct"
    sampling: Literal["stream", "fixed", "fresh"] = "fresh"
    restart_after: int = Field(60, ge=0, le=10_000_000)  # the fewest generations of a first start

    population: int = Field(16, ge=4, le=10_000)  # until the first restart
    hidden_nodes: int = Field(8, ge=0, le=1000)
    episode_growth: int = Field(10, ge=0, le=10_000)  # environment steps a genome and generation

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.encoding != "direct":
            raise ValueError(f"algorithm = 'cma' needs encoding = 'direct', not {self.encoding!r}")
        if self.parent_selection != "truncation":
            raise ValueError(
                f"parent_selection = {self.parent_selection!r} has no meaning with "
                "algorithm = 'cma'; the recipe 'neat' has that setting"
            )
        return self

    def minimize_workload(self) -> Self:
        return super().minimize_workload().replace(population=4, episode_growth=0)
