"""The values of a decision's options: the networks fill the entries, and the kernel's own rule reads them."""

from __future__ import annotations

from alisp_py.joint.schemes import DISCOUNT, EXTERNAL
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import Core, Record, Records
from alisp_py.learning.kernel.tables import bind, entry_at, values_changed
from alisp_py.learning.neural.jit import entry_point
from alisp_py.learning.neural.layout import NetworkArrays
from alisp_py.learning.neural.network import forward, layers, output, standardise, track_inputs


@entry_point
def list_decision(nets: NetworkArrays, outline: int, inputs: Records, learns: bool) -> int:
    """Makes the present decision the first sample, and gives the number of its rows."""
    sample = nets.samples[0]
    sample.outline, sample.at, sample.needs_outputs = outline, 0, True
    rows = list_rows(nets, 1, inputs)
    if not learns:
        return rows
    for row in nets.rows[:rows]:
        network = nets.networks[nets.queries[row.query].network]
        network.seen += 1
        _read_inputs(nets.batch[: network.inputs + 1], inputs, row.at)
        track_inputs(nets.batch, nets.inputs[network.first_input :][: network.inputs], network.seen)
    return rows


@compiled
def list_rows(nets: NetworkArrays, samples: int, numbers: Records) -> int:
    """Lists the queries of the first samples, each with the start of its inputs, and counts them."""
    count = 0
    for index in range(samples):
        sample = nets.samples[index]
        sample.squares, sample.inputs = 0.0, 0
        if sample.needs_outputs:
            outline, at = nets.outlines[sample.outline], sample.at % len(numbers)
            for query in range(outline.first_query, outline.first_query + outline.queries):
                row = nets.rows[count]
                row.sample, row.query, row.at = index, query, at
                at += 1 + 2 * _inputs_at(numbers, at)
                count += 1
    return count


@compiled
def _inputs_at(numbers: Records, at: int) -> int:
    """A damaged file must not lead outside the array."""
    return min(max(int(numbers[at]), 0), (len(numbers) - at - 1) // 2) if at < len(numbers) else 0


@compiled
def _read_inputs(row: Records, numbers: Records, at: int) -> None:
    count = _inputs_at(numbers, at)
    row[:] = 0
    for index in range(at + 1, at + 1 + count):
        if 0 <= numbers[index] < len(row) - 1:
            row[int(numbers[index]) + 1] = numbers[index + count]


@inlined
def batch_of(nets: NetworkArrays, network: Record, count: int, numbers: Records) -> Records:
    """The standardised inputs of the chosen rows."""
    batch = nets.batch[: count * (network.inputs + 1)].reshape(count, network.inputs + 1)
    for index in range(count):
        _read_inputs(batch[index], numbers, nets.rows[nets.chosen[index]].at)
        standardise(batch[index], nets.inputs[network.first_input :][: network.inputs])
    return batch


@entry_point
def compute_outputs(nets: NetworkArrays, weights: int, rows: int, numbers: Records) -> None:
    """Applies the ONLINE or the AVERAGED networks to the listed rows, a batch at a time, into `values`."""
    for number, network in enumerate(nets.networks):
        first, second, last = layers(nets.weights[weights], network)
        listed = 0
        while listed < rows:
            count = 0
            while listed < rows and count < len(nets.chosen):
                nets.chosen[count] = listed
                count += nets.queries[nets.rows[listed].query].network == number
                listed += 1
            batch = batch_of(nets, network, count, numbers)
            forward(first, second, batch, nets.hidden)
            for index in range(count):
                row = nets.rows[nets.chosen[index]]
                query, sample = nets.queries[row.query], nets.samples[row.sample]
                sample.inputs += network.inputs
                for at in range(network.inputs):
                    sample.squares += batch[index, at + 1] ** 2
                for each in nets.outputs[query.first_output :][: query.outputs]:
                    value = output(last, each.own, each.shared, nets.hidden, index)
                    nets.values[row.sample, each.rank] = unit_of(network, each) * value


@compiled
def unit_of(network: Record, output: Record) -> float:
    return 1.0 if output.part == DISCOUNT else network.unit


@entry_point
def fill_decision(handle: int, nets: NetworkArrays) -> None:
    fill_entries(core_at(handle), nets, 0)


@compiled
def fill_entries(core: Core, nets: NetworkArrays, sample: int) -> None:
    """An output is a running sum, so an entry is its output less the parts before it."""
    outline, menu_number = nets.outlines[nets.samples[sample].outline], -1
    first = nets.queries[outline.first_query].first_output
    for each in nets.outputs[first : first + outline.outputs]:
        menu = core.menus[each.menu]
        if each.menu != menu_number and not menu.stamp:
            bind(core, menu, 0)
        value, menu_number = nets.values[sample, each.rank], each.menu
        binding = menu.binding + core.sizes[0].parts * each.index
        for part in range(min(each.part, EXTERNAL)):
            if each.parts >> part & 1:
                value -= entry_at(core, binding + part).value
        entry = entry_at(core, binding + each.part)
        entry.value, entry.count = value, 1
    values_changed(core)
