"""A few of the random PyTorch programs that `make fuzz-programs` tries by the thousand."""

import pytest
import torch

from conformance.random_programs.chains import Chain, random_chain
from conformance.random_programs.judge import Judge
from conformance.random_programs.routes import ROUTES


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("route", "seeds"), [("pt2", range(16)), ("onnx_legacy", range(16, 28))])
def test_ferrule_agrees_with_pytorch(route, seeds):
    judge, batch = Judge(route), ROUTES[route].batch
    for first in range(0, len(seeds), batch):
        judge.check([random_chain(seed) for seed in seeds[first : first + batch]])
    assert not judge.findings, "\n\n".join(judge.findings)
    assert judge.passed >= len(seeds) // 3


def test_a_wrong_result_is_a_finding(monkeypatch):
    call = ROUTES["pt2"].call
    monkeypatch.setattr(
        ROUTES["pt2"], "call", lambda *arguments: [x.unsqueeze(0) for x in call(*arguments)]
    )
    judge = Judge("pt2")
    judge.check([Chain(0, [[torch.ones(3)]], lines=["v0 = x0 + 1"], results=["v0"])])
    assert len(judge.findings) == 1
