"""The settings of a training run. Each task's recipe overrides some of the defaults."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from hyperntm.config.limits import MAX_EPISODES
from hyperntm.config.settings import Proportion, TaskSettings
from hyperntm.validation.schema import Schema

# Increment this when a change alters the weights for a given seed. It is part of every run id.
TRAINING_VERSION = 2
# Increment this instead when a change alters only the rounding. Checkpoints record it.
ROUNDING_VERSION = 2

MAX_ROWS = 2048

# The settings that give a model inputs or supervision which Graves et al. (2016) did not.
AID_SETTINGS = """backward_hidden sentence_steps pause_steps focus_start first_tasks
    lessons episode_steps planning_hints teacher_forcing imitation_steps""".split()


def list_aids(stored_settings: Mapping[str, Any]) -> list[str]:
    """The `AID_SETTINGS` that are on, which every result names."""
    return [key for key in AID_SETTINGS if stored_settings.get(key)]


class Architecture(Schema):
    model: Literal["lstm", "ntm", "dnc"] = "dnc"
    hidden: int = Field(64, ge=1, le=2048)
    layers: int = Field(1, ge=1, le=8)
    rows: int = Field(32, ge=2, le=MAX_ROWS)  # no weight depends on it
    width: int = Field(16, ge=1, le=1024)
    read_heads: int = Field(1, ge=1, le=16)
    layer_norm: bool = True  # on the interface
    shortcut: bool = False  # skip connections from the input and previous reads to the interface
    forget_bias: float = Field(1.0, ge=-10, le=10)  # initial; low values favour the memory
    embedding: int = Field(0, ge=0, le=2048)  # the size of a learned input embedding; 0 for none
    backward_hidden: int = Field(0, ge=0, le=2048)  # an LSTM that reads the input in reverse
    lookup_gain: float = Field(1.0, gt=0, le=100)  # a factor on each content lookup's strength

    # For the DNC alone.
    masked_lookup: bool = False  # each head masks the columns that its content lookup compares
    deallocation: bool = False  # freeing a row also erases it
    recency_bias: bool = False  # each read head can favour recently written rows
    read_before_write: bool = False  # the reads see the memory without this step's write
    temporal_links: bool = True

    @property
    def is_bidirectional(self) -> bool:
        """Whether an output may depend on later inputs."""
        return self.backward_hidden > 0

    def extract_architecture(self) -> Architecture:
        """The fields of this class alone, which are hashable, from those of a subclass."""
        return Architecture.parse(self.model_dump(include=set(Architecture.model_fields)))


class TrainingSettings(Architecture, TaskSettings):
    """The architecture, the task and the optimisation settings."""

    original_fields = frozenset(
        """model hidden layers rows width read_heads layer_norm shortcut forget_bias task task_hash
        bits options min_length max_length steps stop target validate_every validation_episodes
        patience check_episodes batch optimiser learning_rate clip averaging dropout imitation_steps
        trace_decay entropy_bonus""".split()
    )

    bits: int | None = Field(None, ge=1, le=1000)
    min_length: int = Field(1, ge=1, le=1000)
    max_length: int = Field(10, ge=1, le=1000)
    max_story_tokens: int | None = Field(None, ge=1)  # bAbI's training stories are cut to this
    sentence_steps: bool = False  # each of bAbI's time steps is a sentence instead of a token
    pause_steps: int = Field(0, ge=0, le=100)  # blank time steps before each of bAbI's answers
    focus_start: int = Field(0, ge=0)  # from this step, bAbI's tasks are sampled by their errors
    first_tasks: str = ""  # such as "15 19": the only bAbI tasks before `focus_start`
    lessons: str = ""  # such as "3-5/2/1 5-10/2-4/1-3": replaces a graph task's curriculum
    episode_steps: int = Field(0, ge=0, le=10_000)  # training graphs get queries up to this length
    grow_memory: bool = False  # raise `rows` to the step count of the lesson's episodes
    test_rows: int | None = Field(None, ge=2, le=MAX_ROWS)  # replaces `rows` after training
    teacher_forcing: bool = False  # shortest path's training episodes follow the solver
    planning_hints: bool = False  # the planning steps have the solver's intermediate targets
    scoring: Literal["bit", "accuracy"] = "bit"  # "accuracy": a one-hot target is one choice

    steps: int = Field(20_000, ge=1, le=1_000_000_000)
    stop: bool = True
    target: Proportion = 0.0  # the highest validation error that passes a lesson
    validate_every: int = Field(200, ge=1, le=10_000_000)
    validation_episodes: int = Field(128, ge=1, le=MAX_EPISODES)
    patience: int = Field(1, ge=1, le=1000)  # consecutive validations that must pass
    check_episodes: int = Field(0, ge=0, le=MAX_EPISODES)  # new episodes that confirm a pass

    batch: int = Field(16, ge=1, le=4096)
    shards: int = Field(1, ge=1, le=256)  # parts of a batch, which threads compute concurrently
    optimiser: Literal["adam", "rmsprop", "muon"] = "adam"
    learning_rate: float = Field(3e-3, gt=0)
    warmup_steps: int = Field(0, ge=0)  # the learning rate rises linearly over these
    decay_start: int = Field(0, ge=0)
    decay_steps: int = Field(0, ge=0)  # it falls linearly over these, from step `decay_start`
    weight_decay: float = Field(0.0, ge=0, le=1)  # of matrices, relative to the learning rate
    loss_exponent: Proportion = 0.0  # of the generalised cross-entropy, from step `decay_start`
    clip: float = Field(1.0, gt=0)  # on the gradient's global norm
    averaging: Proportion = 0.0  # the weight average's window, as a proportion of the steps
    dropout: float = Field(0.0, ge=0, lt=1)  # on the controller's direct path to the output

    # For the block puzzle, which uses reinforcement learning.
    imitation_steps: int = Field(0, ge=0)
    trace_decay: Proportion = 0.75  # lambda
    entropy_bonus: float = Field(0.01, ge=0)

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError(f"min_length {self.min_length} is above max_length {self.max_length}")
        if self.batch % self.shards:
            raise ValueError(f"batch {self.batch} is not a multiple of shards {self.shards}")
        if self.first_tasks and not self.focus_start:
            raise ValueError(f"first_tasks {self.first_tasks!r} has no effect without focus_start")
        if self.decay_start and not self.decay_steps:
            raise ValueError(f"decay_start {self.decay_start} has no effect without decay_steps")
        return self
