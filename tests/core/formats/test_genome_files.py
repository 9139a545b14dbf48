import json
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.config.settings import MachineSettings
from hyperntm.formats import (
    files,
    parse_genome,
    parse_genomes,
    parse_sequences,
    to_json,
    to_sharpneat,
)
from hyperntm.validation.errors import InputError
from support.samples import CONTROLLER, DATA, SOLVED
from support.strategies import controllers, cppns

XML = SOLVED.read_text()
JSON = to_json(parse_genome(SOLVED.read_bytes()))
few_examples = settings(derandomize=True, deadline=None, max_examples=30)


def build_population_xml(*networks, functions=()):
    library = "".join(f'<Fn id="{n}" name="{name}"/>' for n, name in enumerate(functions))
    return (
        f"<Root><ActivationFunctions>{library}</ActivationFunctions>"
        f"<Networks>{''.join(networks)}</Networks></Root>"
    ).encode()


def build_network_xml(*links, attributes="", inputs=6, outputs=3, output_function=0, hidden=()):
    nodes = [("bias", 0)] + [("in", 0)] * inputs + [("out", output_function)] * outputs
    nodes += [("hid", function) for function in hidden]
    return (
        f"<Network {attributes}><Nodes>"
        + "".join(f'<Node type="{t}" id="{n}" fnId="{f}"/>' for n, (t, f) in enumerate(nodes))
        + "</Nodes><Connections>"
        + "".join(f'<Con id="0" src="{s}" tgt="{t}" wght="{w}"/>' for s, t, w in links)
        + "</Connections></Network>"
    )


@few_examples
@given(cppns() | controllers(), st.sampled_from([to_json, to_sharpneat]))
def test_a_genome_reads_back_exactly_with_its_machine(genome, write):
    assert parse_genome(write(genome).encode()) == genome


@few_examples
@given(cppns() | controllers())
def test_xml_has_the_order_that_sharpneat_needs(genome):
    root = fromstring(to_sharpneat(genome))
    kinds = [node.get("type") for node in root.iter("Node")]
    assert kinds == sorted(kinds, key=["bias", "in", "out", "hid"].index)
    ids = [int(element.get("id")) for element in (*root.iter("Node"), *root.iter("Con"))]
    assert ids[0] == 0
    assert ids == sorted(set(ids))


def test_version_1_files_still_open():
    genome = parse_genome((DATA / "genome-version-1.json").read_bytes())
    assert genome == parse_genome(SOLVED.read_bytes())


@pytest.mark.parametrize("text", [XML, JSON], ids=["xml", "json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(text, encoding):
    encoded = ("\n" + text).replace("\n", "\r\n").encode(encoding)
    assert parse_genome(encoded) == parse_genome(text.encode())


@pytest.mark.parametrize("text", [XML, JSON], ids=["xml", "json"])
@pytest.mark.parametrize("prefix", ["", "\ufeff"])
def test_text_parses_as_its_bytes_do(text, prefix):
    expected = parse_genome(text.encode())
    assert parse_genome(prefix + text) == expected
    assert parse_genomes(prefix + text) == [expected]
    assert parse_sequences(prefix + '[["01"]]')[0].tolist() == [[False, True]]


def test_a_foreign_cppn_gets_the_default_machine():
    assert parse_genome(SOLVED.read_bytes()).machine == MachineSettings()


@pytest.mark.parametrize(
    ("inputs", "bits", "expected"),
    [
        (11, None, {"bits": 3, "extra_width": 3}),
        (12, None, {"bits": 5}),
        (11, 4, {"bits": 4, "extra_width": 1}),
    ],
)
def test_a_foreign_controller_gets_its_size_from_its_shape(inputs, bits, expected):
    genome = parse_genome(build_network_xml(inputs=inputs, outputs=inputs + 3).encode(), bits=bits)
    assert genome.machine == MachineSettings(encoding="direct", **expected)


def test_bits_never_reshape_a_genome_that_knows_its_size():
    genome = parse_genome(CONTROLLER.read_bytes())
    assert parse_genome(to_sharpneat(genome).encode(), bits=4) == genome


def test_picking_from_a_population():
    data = build_population_xml(
        build_network_xml((1, 7, 0.1), attributes='id="4" fitness="NaN"'),
        build_network_xml((1, 7, 0.2), attributes='id="8" fitness="0.9"'),
        build_network_xml((1, 7, 0.3), attributes='id="15" fitness="1E-3"'),
    )
    assert [genome.links[0][2] for genome in parse_genomes(data)] == [0.1, 0.2, 0.3]
    assert parse_genome(data).links == [(1, 7, 0.2)]
    assert parse_genome(data, 15).links == [(1, 7, 0.3)]
    with pytest.raises(InputError, match="no network has id 1; the file has 4, 8, 15"):
        parse_genome(data, 1)


def test_a_function_library_gives_ids_their_meaning():
    xml = build_network_xml((1, 10, 1), (10, 11, 1), (11, 7, 1), output_function=1, hidden=[0, 2])
    data = build_population_xml(xml, functions=["Linear", "BipolarSigmoid", "Sine"])
    assert json.loads(to_json(parse_genome(data)))["hidden"] == {"10": "linear", "11": "sine"}


INVALID_FILES = {
    "not a genome in JSON or SharpNEAT XML": "",
    "not valid XML": XML[:-30],
    "unknown encoding": '<?xml version="1.0" encoding="nonsense"?>' + XML,
    "no <Network>": "<html/>",
    "DTD or entities": '<!DOCTYPE a [<!ENTITY one "1">]>' + build_network_xml((1, 7, "&one;")),
    "cycle: 10 -> 11 -> 10": build_network_xml((10, 11, 1), (11, 10, 1), hidden=[0, 0]),
    "occurs twice": build_network_xml((1, 7, 1), (1, 7, 2)),
    "node that does not exist": build_network_xml((1, 70, 1)),
    "ends at an input": build_network_xml((7, 1, 1)),
    "weight nan": build_network_xml((1, 7, "NaN")),
    "wght='0,5', not a number": build_network_xml((1, 7, "0,5")),
    "uses fnId 9": build_network_xml((1, 10, 1), hidden=[9]),
    "uses Gaussian, not BipolarSigmoid": build_network_xml(output_function=2),
    "fit neither": build_network_xml(inputs=4, outputs=2),
    "multi-spatial": build_network_xml(inputs=2, outputs=28),
    "SharpNEAT 4": "# Node counts.\r\n3 2\r\n\r\n# Kind.\r\nacyclic\r\n0 3 0.5\r\n",
    "zip or .npz archive": "PK\x03\x04",
    "fnId 0 is both": build_population_xml(XML, functions=["Sine", "Linear"])
    .decode()
    .replace('Fn id="1"', 'Fn id="0"'),
    "lists a node twice": JSON.replace('"hidden": {', '"hidden": {"010": "sine", '),
    "one bias node": XML.replace('type="bias"', 'type="in"'),
    "lacks": "[1]",
    "version is 3": JSON.replace('"version": 1', '"version": 3'),
    "format version 1, not 2": JSON.replace('"version": 1', '"version": 2'),
    "did you mean 'gaussian'": JSON.replace("gaussian", "gausian"),
    "did you mean 'write_mode'": JSON.replace("write_mode", "writemode"),
    "'inputs' occurs twice": JSON.replace('"inputs": 6', '"inputs": 6, "inputs": 7'),
    "nested too deeply": "[" * 100_000,
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_a_bad_file_gets_one_line_with_the_cause(cause):
    with pytest.raises(InputError, match=cause) as error:
        parse_genome(INVALID_FILES[cause].encode())
    assert "\n" not in str(error.value)


def test_files_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        files.read_file(SOLVED)
    with pytest.raises(InputError, match="limit"):
        parse_genome(SOLVED.read_bytes())
