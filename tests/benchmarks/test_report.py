from xml.etree import ElementTree

import pytest

from benchmarks.chart import chart
from benchmarks.measures import CPU, MEMORY, RATE
from benchmarks.report import Sample, figure, markdown, sections
from benchmarks.targets import target_table

COSTS = {"floor": [5, 10, 4], "gate": [10, 15, 12]}


def samples_of(costs_by_contender, workload="json"):
    return [
        Sample(number, "throughput", workload, contender, {CPU: cost, RATE: 1e6 / cost, MEMORY: 100})
        for contender, costs in costs_by_contender.items()
        for number, cost in enumerate(costs, 1)
    ]


SAMPLES = samples_of(COSTS)


@pytest.mark.parametrize(("value", "text"), [(0, "0.00"), (1.234, "1.23"), (9.999, "10.0"), (123_456, "123,000")])
def test_a_figure_has_three_digits(value, text):
    assert figure(value) == text


def test_ratios_are_taken_within_each_round():
    # The ratio of the medians would be 2.40.
    assert "| JSON, 1% invalid | 12.0 | 83,300 | 100 | 2.00 (1.50 to 3.00) |" in markdown(SAMPLES, {}).splitlines()


@pytest.mark.parametrize(
    ("costs", "rows"),
    [
        (COSTS | {"quix": [20, 45, 24]}, ["| Quix Streams | 24.0 | 41,700 | 100 | 2.00 (2.00 to 3.00) |"]),
        ({"floor": [5]}, ["| Floor (no validation) | 5.00 | 200,000 | 100 | not measured |"]),
    ],
)
def test_other_contenders_are_compared_with_the_gate(costs, rows):
    assert (
        markdown(samples_of(costs), {}).partition("### Other contenders: JSON, 1% invalid")[2].splitlines()[4:] == rows
    )


@pytest.mark.parametrize(
    ("gate_costs", "ending"),
    [
        ([8, 15, 12], "| at most 1.6 | 1.60 (1.50 to 3.00) | met |"),
        ([9, 15, 12], "| at most 1.6 | 1.80 (1.50 to 3.00) | **missed** |"),
    ],
)
def test_a_target_is_held_against_the_median(gate_costs, ending):
    rows = target_table(sections(samples_of(COSTS | {"gate": gate_costs}))).splitlines()
    assert any(row.startswith("| JSON, 1% invalid") and row.endswith(ending) for row in rows)
    assert "| Framed Avro, 1% invalid: CPU / floor's | at most 2.3 | not measured |  |" in rows


def test_a_peer_is_compared_with_the_gate_on_the_same_workload():
    samples = samples_of({"gate": [10], "kafka-streams": [30]})
    samples += samples_of({"gate": [5], "kafka-streams-avro": [10]}, "avro")
    rows = target_table(sections(samples)).splitlines()
    assert "| Kafka Streams + networknt: CPU / gate's | at least 3 | 3.00 | met |" in rows
    assert "| Kafka Streams + Apache Avro: CPU / gate's | over 2 | 2.00 | **missed** |" in rows


def test_a_bar_that_would_dwarf_the_others_is_cut_and_marked():
    section = sections(samples_of({"gate": [10], "confluent": [900]}))["throughput", "json"]
    drawn = ElementTree.fromstring(chart(section, ""))
    _, gate, confluent = drawn.findall("{*}rect")
    assert float(confluent.get("width")) / float(gate.get("width")) == pytest.approx(8, rel=0.01)
    assert len(drawn.findall("{*}path")) == 1


def test_bars_are_in_proportion_to_the_medians():
    _, floor, gate = ElementTree.fromstring(chart(sections(SAMPLES)["throughput", "json"], "<JSON>")).findall("{*}rect")
    assert float(gate.get("width")) / float(floor.get("width")) == pytest.approx(12 / 5, rel=0.01)
