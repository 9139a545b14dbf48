"""One time step of the machine, in all lanes.

The order is: comparators, neurons, registers, counters, countdowns, writes, each head's jump and
shift, deferred writes, then reads. A head that defers its write therefore reads what it has just
written, as the top of a stack does. A jump goes to the cell nearest the key or, if the priority
control is set, to the greatest cell. Left and right together mean stay, as do up and down.
"""

from hyperntm.compiled.arrays import Ints2
from hyperntm.compiled.bitplane import (
    Plane,
    broadcast_word,
    has_any_lane,
    load_plane,
    store_plane,
)
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.encodings.cgp.counts import COUNT_PLANE_COUNT
from hyperntm.encodings.cgp.interface import REAL_PLANE_COUNT
from hyperntm.encodings.cgp.layout import COUNT_SLOT, COUNTDOWN_CONTROL, COUNTDOWN_SIGNAL
from hyperntm.encodings.cgp.program import (
    COEFFICIENT,
    COMPARATOR_COUNT,
    COUNTDOWN_COUNT,
    COUNTER_COUNT,
    ELEMENTWISE,
    GATE_COUNT,
    HEAD_COUNT,
    HEAD_INDEX,
    HEAD_TAPE,
    KEY_SLOT,
    MODE,
    OPERAND,
    READ_COUNT,
    READ_SLOT,
    SCALAR,
    STRIDE,
    TARGET,
    WRITE_COUNT,
    Program,
)
from hyperntm.rollout.bitsliced.arithmetic import clear_planes, extend_less_than, select_lanes
from hyperntm.rollout.bitsliced.jumps import finish_jump, scan_for_greatest, scan_for_nearest
from hyperntm.rollout.bitsliced.tape import (
    BitslicedTapes,
    read_cells,
    reset_tapes,
    shift_head,
    write_cells,
)

_WRITE, _JUMP, _LEFT, _RIGHT, _DEFER, _PRIORITY = range(6)  # offsets from the end of a head's key


@routine
def reset_machine(program: Program, signals: Ints2, tapes: BitslicedTapes) -> None:
    """Clear all signals, except the flags for a head at its origin and for a count of 0."""
    clear_planes(signals, 0, len(signals))
    reset_tapes(tapes)
    for row in range(program.sizes[HEAD_COUNT]):
        store_plane(signals, program.heads[row, READ_SLOT] + tapes.cell_width, broadcast_word(-1))
    for row in range(program.sizes[COUNTER_COUNT]):
        store_plane(signals, program.counters[row, 0], broadcast_word(-1))
    for row in range(program.sizes[COUNTDOWN_COUNT]):
        store_plane(signals, program.countdowns[row, COUNTDOWN_SIGNAL], broadcast_word(-1))


@inline
def step_machine(program: Program, signals: Ints2, tapes: BitslicedTapes, live: Plane) -> None:
    """Advance from the inputs in `signals`. `live` is not empty, and never gains a lane."""
    for row in range(program.sizes[COMPARATOR_COUNT]):
        _run_comparator(program.comparators, row, signals)
    for row in range(program.sizes[GATE_COUNT]):
        _run_gate(program.gates, unsigned(row), signals, program.vector_width)
    for row in range(program.sizes[COUNTER_COUNT]):
        _run_counter(program.counters, row, signals, program.vector_width)
    for row in range(program.sizes[COUNTDOWN_COUNT]):
        _run_countdown(program.countdowns, row, signals)
    _access_tapes(program, signals, tapes, live)


@routine
def _run_comparator(comparators: Ints2, row: int, signals: Ints2) -> None:
    threshold, is_less = comparators[row, 2] + 2**31, broadcast_word(0)
    for bit in range(REAL_PLANE_COUNT):
        code = load_plane(signals, comparators[row, 1] + bit)
        is_less = extend_less_than(is_less, broadcast_word(-(threshold >> bit & 1)), code)
    store_plane(signals, comparators[row, 0], is_less)


@inline
def _run_gate(gates: Ints2, row: int, signals: Ints2, vector_width: int) -> None:
    target, mode = gates[row, TARGET], gates[row, MODE]
    a, b, c = gates[row, OPERAND], gates[row, OPERAND + 1], gates[row, OPERAND + 2]
    if mode == SCALAR:
        store_plane(signals, target, _apply_table(gates, row, signals, a, b, c))
        return
    any_element = broadcast_word(0)
    for element in range(vector_width):
        value = _apply_table(gates, row, signals, a, b, c)
        any_element |= value
        if mode == ELEMENTWISE:
            store_plane(signals, target + element, value)
        a, b, c = a + gates[row, STRIDE], b + gates[row, STRIDE + 1], c + gates[row, STRIDE + 2]
    if mode != ELEMENTWISE:
        store_plane(signals, target, any_element)


@inline
def _apply_table(gates: Ints2, row: int, signals: Ints2, a: int, b: int, c: int) -> Plane:
    x, y, z = load_plane(signals, a), load_plane(signals, b), load_plane(signals, c)
    t0 = broadcast_word(gates[row, COEFFICIENT]) ^ x & broadcast_word(gates[row, COEFFICIENT + 1])
    t1 = broadcast_word(gates[row, COEFFICIENT + 2]) ^ x & broadcast_word(
        gates[row, COEFFICIENT + 3]
    )
    t2 = broadcast_word(gates[row, COEFFICIENT + 4]) ^ x & broadcast_word(
        gates[row, COEFFICIENT + 5]
    )
    t3 = broadcast_word(gates[row, COEFFICIENT + 6]) ^ x & broadcast_word(
        gates[row, COEFFICIENT + 7]
    )
    return t0 ^ y & t1 ^ z & (t2 ^ y & t3)


@routine
def _run_counter(counters: Ints2, row: int, signals: Ints2, width: int) -> None:
    slot = counters[row, 0]
    up, down = load_plane(signals, counters[row, 1]), load_plane(signals, counters[row, 1] + 1)
    moving = up ^ down
    previous, first = load_plane(signals, slot + width - 1), load_plane(signals, slot)
    for element in range(width):
        current = load_plane(signals, slot + element)
        following = load_plane(signals, slot + element + 1) if element + 1 < width else first
        value = moving & (previous & up | following & down) | current & ~moving
        store_plane(signals, slot + element, value)
        previous = current


@routine
def _run_countdown(countdowns: Ints2, row: int, signals: Ints2) -> None:
    """Load the input's count where it is not 0, and elsewhere decrement, stopping at 0."""
    flags, count = countdowns[row, COUNTDOWN_SIGNAL], countdowns[row, COUNT_SLOT]
    loading = is_above_one = broadcast_word(0)
    for bit in range(COUNT_PLANE_COUNT):
        loading |= load_plane(signals, count + bit)
    borrow = load_plane(signals, countdowns[row, COUNTDOWN_CONTROL]) & ~load_plane(signals, flags)
    for bit in range(COUNT_PLANE_COUNT):
        old = load_plane(signals, flags + 2 + bit)
        new = select_lanes(loading, load_plane(signals, count + bit), old ^ borrow)
        store_plane(signals, flags + 2 + bit, new)
        borrow &= ~old
        if bit:
            is_above_one |= new
    is_odd = load_plane(signals, flags + 2)
    store_plane(signals, flags, ~is_odd & ~is_above_one)
    store_plane(signals, flags + 1, is_odd & ~is_above_one)


@inline
def _write_heads(
    program: Program, signals: Ints2, tapes: BitslicedTapes, live: Plane, phase: int
) -> None:
    heads = program.heads
    for index in range(program.sizes[HEAD_COUNT]):
        row = unsigned(index)
        key, count = heads[row, KEY_SLOT], heads[row, WRITE_COUNT]
        controls = key + tapes.cell_width
        in_phase = load_plane(signals, controls + _DEFER) ^ broadcast_word(phase - 1)
        writing = load_plane(signals, controls + _WRITE) & in_phase & live
        if count and has_any_lane(writing):
            head, tape = heads[row, HEAD_INDEX], heads[row, HEAD_TAPE]
            write_cells(
                tapes, head, tape, writing, signals, key, program.offsets, 2 * index + 1, count
            )


@inline
def _move_head(heads: Ints2, row: int, signals: Ints2, tapes: BitslicedTapes, live: Plane) -> None:
    head, tape, key = heads[row, HEAD_INDEX], heads[row, HEAD_TAPE], heads[row, KEY_SLOT]
    controls = key + tapes.cell_width
    jumping = load_plane(signals, controls + _JUMP) & live
    left, right = load_plane(signals, controls + _LEFT), load_plane(signals, controls + _RIGHT)
    moving = (left ^ right) & live
    if not has_any_lane(moving | jumping):
        return
    first = tapes.occupied[unsigned(head), 1]
    last = tapes.occupied[unsigned(head), unsigned(tapes.occupied[unsigned(head), 0])]
    for is_priority in range(2 * has_any_lane(jumping)):
        lanes = jumping & (
            load_plane(signals, controls + _PRIORITY) ^ broadcast_word(is_priority - 1)
        )
        if has_any_lane(lanes):
            if is_priority:
                stop = scan_for_greatest(tapes, tape, lanes)
            else:
                stop = scan_for_nearest(tapes, tape, lanes, signals, key)
            destinations = finish_jump(tapes, head, tape, lanes, stop)
            first, last = min(first, destinations[0]), max(last, destinations[1])
    shift_head(tapes, head, first, last, left & moving, right & moving, live)


@inline
def _access_tapes(program: Program, signals: Ints2, tapes: BitslicedTapes, live: Plane) -> None:
    heads, head_count = program.heads, program.sizes[HEAD_COUNT]
    for phase in range(2):  # before and after the moves
        _write_heads(program, signals, tapes, live, phase)
        if phase == 0:
            for index in range(head_count):
                _move_head(heads, unsigned(index), signals, tapes, live)
    for index in range(head_count):
        row = unsigned(index)
        head, tape = heads[row, HEAD_INDEX], heads[row, HEAD_TAPE]
        slot, count = heads[row, READ_SLOT], heads[row, READ_COUNT]
        read_cells(tapes, head, tape, signals, slot, program.offsets, 2 * index, count)
