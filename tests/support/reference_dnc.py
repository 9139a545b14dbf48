"""The LSTM, NTM and DNC equations in float64 NumPy, with explicit loops and sorting."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    powers = np.exp(x - x.max())
    return powers / powers.sum()


def oneplus(x):
    return 1 + np.logaddexp(0, x)


def address_by_content(memory, key, strength, bias=0):
    def norm(vector):
        return np.sqrt(vector @ vector + 1e-6)

    cosines = np.array([(row @ key) / norm(row) / norm(key) for row in memory])
    return softmax(strength * cosines + bias)


def write_memory(memory, weighting, erase, vector):
    return memory * (1 - np.outer(weighting, erase)) + np.outer(weighting, vector)


def shift_weightings(weighting, shifts):
    shifted = np.zeros(len(weighting))
    for row, weight in enumerate(weighting):
        for offset, probability in zip((-1, 0, 1), shifts, strict=True):
            shifted[(row + offset) % len(weighting)] += weight * probability
    return shifted


def sharpen_weightings(weighting, power):
    return weighting**power / (weighting**power).sum()


def update_usage(usage, write_weighting, read_weightings, free_gates):
    retention = np.prod(1 - free_gates[:, None] * read_weightings, 0)
    return (usage + write_weighting - usage * write_weighting) * retention


def compute_allocation(usage):
    usage = 1e-6 + (1 - 1e-6) * usage
    allocation, product = np.zeros(len(usage)), 1.0
    for row in np.argsort(usage, kind="stable"):
        allocation[row] = (1 - usage[row]) * product
        product *= usage[row]
    return allocation


def update_links(links, precedence, write_weighting):
    new_links = np.zeros(links.shape)
    for i, j in np.ndindex(links.shape):
        if i != j:
            retention = 1 - write_weighting[i] - write_weighting[j]
            new_links[i, j] = retention * links[i, j] + write_weighting[i] * precedence[j]
    return new_links, (1 - write_weighting.sum()) * precedence + write_weighting


def mix_read_modes(links, read_weighting, by_content, modes):
    return (
        modes[0] * links.T @ read_weighting
        + modes[1] * by_content
        + modes[2] * links @ read_weighting
    )


def split_vector(vector, *sizes):
    assert sum(sizes) == len(vector)
    return np.split(vector, np.cumsum(sizes)[:-1])


def simulate_dnc(architecture):
    """A coroutine: it receives interface vectors and yields the read vectors."""
    rows, width, heads = architecture.rows, architecture.width, architecture.read_heads
    memory, links = np.zeros((rows, width)), np.zeros((rows, rows))
    usage = precedence = write_weighting = ages = np.zeros(rows)
    gain = architecture.lookup_gain
    read_weightings = np.zeros((heads, rows))
    visible_memory = memory
    while True:
        interface = yield (read_weightings @ visible_memory).ravel()
        before_write = memory.copy(), links, ages
        sizes = heads * width, heads, width, 1, width, width, heads, 1, 1
        sizes += (3 * heads * architecture.temporal_links,)
        sizes += ((heads + 1) * width * architecture.masked_lookup,)
        sizes += (heads * architecture.recency_bias,)
        *signals, allocation_gate, write_gate, modes, masks, penalties = split_vector(
            interface, *sizes
        )
        keys, strengths, key, strength, erase, vector, free_gates = signals
        masks = (
            0.1 + 0.9 * sigmoid(masks.reshape(heads + 1, -1)) if len(masks) else np.ones(heads + 1)
        )
        usage = update_usage(usage, write_weighting, read_weightings, sigmoid(free_gates))
        by_content = address_by_content(
            memory * masks[heads], key * masks[heads], gain * oneplus(strength[0])
        )
        gate = sigmoid(allocation_gate)
        interpolated = gate * compute_allocation(usage) + (1 - gate) * by_content
        write_weighting = sigmoid(write_gate) * interpolated
        if architecture.deallocation:
            for head, row in np.ndindex(heads, rows):
                memory[row] *= 1 - sigmoid(free_gates[head]) * read_weightings[head, row]
        memory = write_memory(memory, write_weighting, sigmoid(erase), vector)
        links, precedence = update_links(links, precedence, write_weighting)
        ages = (1 - write_weighting) * (ages + usage)
        visible_memory, visible_links, visible_ages = (
            before_write if architecture.read_before_write else (memory, links, ages)
        )
        for head in range(heads):
            bias = -penalties[head] * np.log(1 + visible_ages) if len(penalties) else 0
            key = keys.reshape(heads, -1)[head] * masks[head]
            weighting = address_by_content(
                visible_memory * masks[head], key, gain * oneplus(strengths[head]), bias
            )
            if architecture.temporal_links:
                head_modes = softmax(modes.reshape(heads, 3)[head])
                weighting = mix_read_modes(
                    visible_links, read_weightings[head], weighting, head_modes
                )
            read_weightings[head] = weighting


def simulate_ntm(architecture):
    rows, width, heads = architecture.rows, architecture.width, architecture.read_heads
    memory, weightings, n = np.full((rows, width), 1e-6), np.zeros((heads + 1, rows)), heads + 1
    weightings[:, 0] = 1
    interface = yield np.zeros(heads * width)
    while True:
        keys, strengths, gates, shifts, powers, erase, vector = split_vector(
            interface, n * width, n, n, 3 * n, n, width, width
        )
        for head, gate in enumerate(sigmoid(gates)):
            by_content = address_by_content(
                memory,
                keys.reshape(n, -1)[head],
                architecture.lookup_gain * oneplus(strengths[head]),
            )
            gated = gate * by_content + (1 - gate) * weightings[head]
            shifted = shift_weightings(gated, softmax(shifts.reshape(n, 3)[head]))
            weightings[head] = sharpen_weightings(shifted, oneplus(powers[head]))
            if head == 0:
                memory = write_memory(memory, weightings[0], sigmoid(erase), vector)
        interface = yield (weightings[1:] @ memory).ravel()


def update_lstm(gates, cell):
    i, f, o, g = np.split(gates, 4)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


def run_backward_lstm(weights, inputs):
    """The hidden state at each step, having read from the last input back to that step's."""
    hidden = cell = np.zeros(len(weights["backward.matrix"]))
    states = []
    for x in inputs[::-1]:
        gates = x @ weights["backward.input"] + hidden @ weights["backward.matrix"]
        hidden, cell = update_lstm(gates + weights["backward.bias"], cell)
        states.insert(0, hidden)
    return states


def run_network(architecture, weights, inputs):
    """The outputs for one episode's (steps, inputs)."""
    simulate = {"ntm": simulate_ntm, "dnc": simulate_dnc}.get(architecture.model)
    memory = simulate and simulate(architecture)
    reads = next(memory) if memory else np.zeros(0)
    hidden, cells = np.zeros((2, architecture.layers, architecture.hidden))
    outputs = []
    if architecture.embedding:
        inputs = inputs @ weights["embedding.input"]
    contexts = architecture.backward_hidden and run_backward_lstm(weights, inputs)
    for step, x in enumerate(inputs):
        for n in range(architecture.layers):
            sources = np.concatenate([reads, hidden[n], hidden[n - 1] if n else []])
            gates = x @ weights[f"lstm{n}.input"] + sources @ weights[f"lstm{n}.matrix"]
            if contexts:
                gates = gates + contexts[step] @ weights[f"lstm{n}.context"]
            hidden[n], cells[n] = update_lstm(gates + weights[f"lstm{n}.bias"], cells[n])
        if memory:
            sources = np.append(hidden, reads if architecture.shortcut else [])
            interface = sources @ weights["interface.matrix"] + weights["interface.bias"]
            if architecture.shortcut:
                interface = interface + x @ weights["interface.input"]
            if contexts:
                interface = interface + contexts[step] @ weights["interface.context"]
            if architecture.layer_norm:
                interface = (interface - interface.mean()) / np.sqrt(interface.var() + 1e-5)
                interface = interface * weights["norm.gain"] + weights["norm.bias"]
            reads = memory.send(interface)
        outputs.append(np.append(hidden, reads) @ weights["output.input"] + weights["output.bias"])
    return np.array(outputs)
