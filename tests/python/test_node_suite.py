from collections import Counter

import pytest

from benchmarks import node_suite


@pytest.mark.long
def test_every_case_that_plain_onnx_runtime_passes(device):
    outcomes = node_suite.run_suite(device)
    assert {name: outcome for name, outcome in outcomes.items() if outcome.startswith(node_suite.FAILED)} == {}
    counts = Counter(outcomes.values())
    assert counts[node_suite.REPLAYED] + counts[node_suite.ON_THE_CPU] > 1000, counts
    assert device == "cpu" or node_suite.share_replayed(counts) >= 0.9, counts
