"""A controller's trace: every signal of one episode against time."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.base import Channels, Task, get_group_sizes
from hyperntm.tasks.registry import create_task
from hyperntm_job.reporting.figures.style import BLUE, GREY, RED, WIDTH, wrap_label
lazy from hyperntm.evaluation.traces import HeadTrace, TapeTrace, Trace

COLOUR_MAP = colormaps["cividis"].with_extremes(bad="#f0f0f0")

type Panel = tuple[str, Callable[[Axes], object]]  # its title, and the function that draws it


def draw_trace(trace: Trace, genome: BaseGenome, title: str) -> Figure:
    """Two panels a row: the task's channels, then each head, the tapes and the registers."""
    is_one_hot = isinstance(genome, CgpGenome) and genome.circuit.interface.is_one_hot
    memory_panels, unused_names = _list_memory_panels(trace)
    panels = _list_task_panels(trace, create_task(genome.machine), is_one_hot) + memory_panels
    title = wrap_label(title, 100)
    top_margin = 0.5 + 0.15 * title.count("\n")  # inches
    note = wrap_label(f"Always 0, and not drawn: {', '.join(unused_names)}", 130) * bool(
        unused_names
    )
    bottom_margin = 0.45 + 0.14 * len(note.splitlines())
    row_count = (len(panels) + 1) // 2
    height = top_margin + row_count + bottom_margin - 0.15
    figure = Figure((WIDTH, height))  # fixed margins, since automatic layout takes a second
    bottom, top = bottom_margin / height, 1 - top_margin / height
    figure.subplots_adjust(0.095, bottom, 0.9, top, wspace=0.3, hspace=0.42)
    figure.suptitle(title, y=1 - 0.08 / height, fontsize=9)
    figure.text(0.5, 0.03 / height, note, ha="center", va="bottom", fontsize=7, color=GREY)
    grid = figure.subplots(row_count, 2, sharex=True, squeeze=False).ravel()
    for axes, (name, draw) in zip(grid, panels, strict=False):
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        draw(axes)
        axes.set_title(name, loc="left", y=1, pad=4)
    for axes in grid[len(panels) :]:
        axes.remove()
    for axes in grid[len(panels) - 2 : len(panels)]:
        axes.set(xlabel="step", xlim=(-0.5, len(trace.inputs) - 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.tick_params(labelbottom=True)
    bar_height = min(0.4, 2 / height)
    bar_axes = figure.add_axes((0.92, 0.5 - bar_height / 2, 0.012, bar_height))
    figure.colorbar(ScalarMappable(Normalize(0, 1), COLOUR_MAP), bar_axes, label="value")
    return figure


def _list_task_panels(trace: Trace, task: Task, is_one_hot: bool) -> list[Panel]:
    inputs, input_name = trace.inputs, "Input"
    if inputs.min() < 0 or inputs.max() > 1:
        inputs = (inputs - inputs.min(0)) / np.maximum(np.ptp(inputs, axis=0), np.finfo(float).tiny)
        input_name += " (each scaled to its range)"
    signals = {"Output": trace.outputs}
    if (scored := np.asarray(trace.mask, bool)[:, None]).any():  # an interactive task has none
        targets = signals["Target (pale: not scored)"] = np.where(scored, trace.targets, np.nan)
        answers, name = trace.outputs, "Error"
        if is_one_hot:
            answers = np.arange(answers.shape[1]) == answers.argmax(1, keepdims=True)
            name = "Error of the one-hot answer"
        errors = abs(answers - targets)
        # With more channels than pixels, a lone error might not show.
        signals[f"{name} (largest: {np.nanmax(errors):.4f})"] = errors
    return [
        (input_name, partial(_draw_channels, inputs, task.inputs())),
        *((name, partial(_draw_channels, v, task.outputs())) for name, v in signals.items()),
    ]


def _list_memory_panels(trace: Trace) -> tuple[list[Panel], list[str]]:
    """The panels, and the names of the parts that have none because they are always 0."""
    panels, unused_names = list[Panel](), []
    for index, head in enumerate(trace.heads):
        name = _format_part_name("Head", index, len(trace.heads))
        tape_name = _format_part_name("tape", head.tape, len(trace.tapes))
        if not any(map(np.any, (head.key, head.read, head.write, head.jump, head.position))):
            unused_names.append(name.lower())
            continue
        panels += [
            (f"{name}: key", partial(_draw_signal, head.key)),
            (f"{name}: read", partial(_draw_signal, head.read)),
            (f"{name}: controls (orange: on)", partial(_draw_controls, head)),
            (f"{name}: position on {tape_name}", partial(_draw_position, head)),
        ]
    step_count = len(trace.inputs)
    for index, tape in enumerate(trace.tapes):
        name = _format_part_name("Tape", index, len(trace.tapes))
        if not (tape.cells > 0).any():
            unused_names.append(name.lower())
            continue
        note = "" if len(tape.cells) == step_count else " after the last step"
        panels.append((f"{name}: contents{note}", partial(_draw_tape, tape, step_count)))
    if registers := {name: values for name, values in trace.registers.items() if values.any()}:
        panels.append(("Registers", partial(_draw_registers, registers)))
    return panels, unused_names + [name for name in trace.registers if name not in registers]


def _format_part_name(kind: str, index: int, count: int) -> str:
    return f"{kind} {index}" if count > 1 else kind


def _draw_signal(
    values: np.ndarray, axes: Axes, extent: tuple[float, float, float, float] | None = None
) -> None:
    """`values` is (steps, channels)."""
    if values.size:
        image = axes.imshow(values.T, COLOUR_MAP, vmin=0, vmax=1, aspect="auto", extent=extent)
        image.set_interpolation("nearest")
    axes.set_ylabel("channel")


def _draw_channels(values: np.ndarray, groups: Channels, axes: Axes) -> None:
    """As `_draw_signal`, with the names of the channel groups if there is room for them."""
    _draw_signal(values, axes)
    sizes = get_group_sizes(groups)
    counts = np.array(list(sizes.values()))
    centres = counts.cumsum() - (counts + 1) / 2
    is_legible = (np.diff(centres) >= counts.sum() / 7).all()
    if len(sizes) > 1 and counts.sum() == values.shape[1] and is_legible:
        axes.set_yticks(centres, [wrap_label(name, 10, 1) for name in sizes], fontsize=7)
        axes.set_ylabel("")
        for boundary in counts.cumsum()[:-1] - 0.5:
            axes.axhline(boundary, color="white", linewidth=0.8)


def _draw_controls(head: HeadTrace, axes: Axes) -> None:
    """Mark the active controls, which colour cannot show: all three shifts may be close to 0."""
    _draw_signal(np.column_stack([head.write, head.jump, head.shift]), axes)
    shifts = np.eye(3)[head.shift.argmax(1)].T
    rows, steps = np.nonzero(np.vstack([head.write >= 0.5, head.jump >= 0.5, shifts]))
    axes.hlines(rows, steps - 0.5, steps + 0.5, RED, linewidth=2.2)
    axes.set_yticks(range(5), ["write", "jump", "left", "stay", "right"], fontsize=7)
    axes.set_ylabel("")


def _draw_position(head: HeadTrace, axes: Axes) -> None:
    axes.plot(head.position, color=BLUE, drawstyle="steps-mid")
    axes.set_ylabel("cell")


def _draw_tape(tape: TapeTrace, step_count: int, axes: Axes) -> None:
    """Each cell is a band one unit high, with a row for each of its channels."""
    start = tape.first_position - 0.5
    extent = -0.5, step_count - 0.5, start + tape.cells.shape[1], start
    _draw_signal(tape.cells.reshape(len(tape.cells), -1), axes, extent)
    axes.set(ylabel="cell", ylim=(start, extent[2]))  # upwards, as in `_draw_position`


def _draw_registers(registers: Mapping[str, np.ndarray], axes: Axes) -> None:
    """Each register is a band one unit high, with a row for each of its elements."""
    for index, values in enumerate(registers.values()):
        _draw_signal(values, axes, (-0.5, len(values) - 0.5, index + 0.5, index - 0.5))
        axes.axhline(index + 0.5, color="white", linewidth=0.8)
    labels = [name.replace("register ", "") for name in registers]
    axes.set_yticks(range(len(labels)), labels, fontsize=min(7, 50 / len(labels)))
    axes.set(ylabel="", ylim=(len(labels) - 0.5, -0.5))
