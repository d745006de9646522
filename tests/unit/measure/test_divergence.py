"""The search for the first node that differs, on graphs whose faulty node is known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import make_model, node, tensor
from ortmatrix.measure.answers.divergence import AT_ONCE, first_to_differ


def search(reads, faulty, at_once):
    nodes = [node("Sum", [f"v{each}" for each in inputs], [f"v{at}"]) for at, inputs in enumerate(reads, start=1)]
    wrong, runs = {f"v{faulty}"}, []
    for each in nodes:
        wrong |= {each.output[0]} if wrong & {*each.input} else set()

    def parted(names):
        runs.append(len(names))
        return [name for name in names if name in wrong]

    graph = make_model(nodes, [tensor("v0", [1])], [tensor(f"v{len(nodes)}", [1])]).graph
    return first_to_differ(graph, f"v{len(nodes)}", parted, at_once).output[0], runs


@pytest.mark.parametrize("at_once", [1, AT_ONCE])
@given(data=st.data())
def test_it_finds_the_faulty_node_among_branches(at_once, data):
    reads = [[data.draw(st.integers(0, at))] for at in range(60)]
    faulty = data.draw(st.integers(1, 60))
    assert search([*reads, range(1, 61)], faulty, at_once)[0] == f"v{faulty}"


def test_20_000_nodes_take_three_runs():
    culprit, runs = search([[at] for at in range(20_000)], 19_990, AT_ONCE)
    assert culprit == "v19990" and len(runs) == 3 and max(runs) == AT_ONCE
