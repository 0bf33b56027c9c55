"""Random operators: their distributions by SciPy's tests, and when their numbers repeat."""

import numpy as np
import onnx
import pytest
import torch
from calls import Context
from onnx_cases import DEVICES, parse_model
from pt2_cases import export
from scipy import stats
from torch.nn import functional

N = 20_000
UNLIKELY = 1e-5
WEIGHTS = np.float32([0.5, 0, 3, 1.5])


def follows(samples, law):
    samples = samples.astype(np.float64).ravel()
    if hasattr(law, "pmf"):  # spread each value evenly over its step of the distribution
        assert (law.pmf(samples) > 0).all()
        share = np.random.default_rng(0).random(samples.size)
        return (
            stats.kstest(law.cdf(samples) - share * law.pmf(samples), "uniform").pvalue > UNLIKELY
        )
    low, high = law.support()
    assert low <= samples.min() and samples.max() < high
    return stats.kstest(samples, law.cdf).pvalue > UNLIKELY


def weighted():
    return stats.rv_discrete(values=(range(4), WEIGHTS.astype(np.float64) / 5))()


# Each takes a vector of ones.
LAWS = {
    "rand": (lambda x: torch.rand(x.shape), stats.uniform()),
    "rand f16": (lambda x: torch.rand_like(x, dtype=torch.float16), stats.uniform()),
    "rand f64": (lambda x: torch.rand_like(x.double()), stats.uniform()),
    "randn": (lambda x: torch.randn(x.shape[0], 2).sum(1), stats.norm(0, 2**0.5)),
    "two draws": (lambda x: torch.randn_like(x) - torch.randn_like(x), stats.norm(0, 2**0.5)),
    "uniform_": (lambda x: x.clone().uniform_(-2, 5), stats.uniform(-2, 7)),
    "normal_": (lambda x: x.clone().normal_(3, 2), stats.norm(3, 2)),
    "normal": (lambda x: torch.normal(x, 3 * x), stats.norm(1, 3)),
    "normal of a size": (lambda x: torch.normal(2.0, 0.5, x.shape), stats.norm(2, 0.5)),
    "log_normal_": (lambda x: x.clone().log_normal_(0, 0.5), stats.lognorm(0.5)),
    "cauchy_": (lambda x: x.clone().cauchy_(1, 2), stats.cauchy(1, 2)),
    "exponential_": (lambda x: x.clone().exponential_(4), stats.expon(0, 0.25)),
    "geometric_": (lambda x: x.clone().geometric_(0.3), stats.geom(0.3)),
    "randint": (lambda x: torch.randint(-3, 4, x.shape), stats.randint(-3, 4)),
    "randint_like": (lambda x: torch.randint_like(x, 1000), stats.randint(0, 1000)),
    "random_": (lambda x: x.to(torch.int8).random_(), stats.randint(0, 128)),
    "random_ to": (lambda x: x.clone().random_(9), stats.randint(0, 9)),
    "bernoulli": (lambda x: torch.bernoulli(x / 5), stats.bernoulli(0.2)),
    "bernoulli_": (lambda x: x.clone().bernoulli_(0.9), stats.bernoulli(0.9)),
    "gamma": (lambda x: torch._standard_gamma(0.4 * x), stats.gamma(0.4)),
    "dirichlet": (
        lambda x: torch._sample_dirichlet(torch.stack([x, 3 * x], 1))[:, 0],
        stats.beta(1, 3),
    ),
    "poisson": (lambda x: torch.poisson(2.5 * x), stats.poisson(2.5)),
    "binomial": (lambda x: torch.binomial(1000 * x, 0.3 * x), stats.binom(1000, 0.3)),
    "multinomial": (lambda x: torch.multinomial(torch.tensor(WEIGHTS), N, True), weighted()),
    "one of each row": (
        lambda x: torch.multinomial(x[:, None] * torch.tensor(WEIGHTS), 1),
        weighted(),
    ),
    "dropout": (lambda x: functional.dropout(x, 0.75) / 4, stats.bernoulli(0.25)),
    "dropout1d": (
        lambda x: functional.dropout1d(x.view(1, -1, 2), 0.5).sum(2) / 4,
        stats.bernoulli(0.5),
    ),
    "rrelu": (lambda x: -functional.rrelu(-x, 0.25, 0.5, True), stats.uniform(0.25, 0.25)),
    "attention": (
        lambda x: (
            2 * functional.scaled_dot_product_attention(*[x.view(-1, 4, 1)] * 3, dropout_p=0.5)
        ),
        stats.binom(4, 0.5),
    ),
}


def saved(folder, function, inputs, dynamic=None, decompose=False):
    program = export(function, inputs, dynamic)
    torch.export.save(program.run_decompositions() if decompose else program, folder / "model.pt2")
    return folder / "model.pt2"


@pytest.mark.parametrize("decompose", [False, True])
def test_pytorch_distributions(build_folder, tmp_path, decompose):
    def draw(x):
        return [function(x) for function, _ in LAWS.values()]

    with Context(build_folder, saved(tmp_path, draw, [torch.ones(N)], None, decompose)) as context:
        results = dict(zip(LAWS, context(np.ones(N, np.float32)), strict=True))
    assert [name for name, (_, law) in LAWS.items() if not follows(results[name], law)] == []


def test_permutations_and_alpha_dropout(build_folder, tmp_path):
    def draw(x):
        choices = torch.multinomial(torch.tensor(WEIGHTS), 3)
        return torch.randperm(x.shape[0]), choices, functional.alpha_dropout(x, 0.3, True)

    path = saved(tmp_path, draw, [torch.ones(9)], [{0: torch.export.Dim.DYNAMIC}])
    with Context(build_folder, path) as context:
        order, choices, dropped = context(np.ones(1000, np.float32))
    assert sorted(order) == list(range(1000)) and sorted(choices) == [0, 2, 3]
    assert stats.spearmanr(order, range(1000)).pvalue > UNLIKELY
    expected = functional.alpha_dropout(torch.ones(1000), 0.3, True).unique()
    np.testing.assert_allclose(np.unique(dropped), expected, rtol=1e-6)


def onnx_model(folder, text):
    onnx.save(parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("device", DEVICES)
def test_onnx_distributions(build_folder, tmp_path, device):
    text = f"""g (float[N] x, float[1,4] logits, bool training) => (a, b, c, d, e, f, y, mask) {{
        a = RandomUniform <shape=[{N}], low=2.0, high=3.0, dtype=11> ()
        b = RandomUniformLike <seed=1.5> (x)
        c = RandomNormal <shape=[{N}], mean=-1.0, scale=3.0, seed=2.0> ()
        d = RandomNormalLike <dtype=10> (x)
        e = Bernoulli <dtype=9> (x)
        f = Multinomial <sample_size={N}> (logits)
        ratio = Constant <value=float {{0.75}}> ()
        y, mask = Dropout (x, ratio, training)
    }}"""
    laws = [stats.uniform(2), stats.uniform(), stats.norm(-1, 3), stats.norm()]
    laws += [stats.bernoulli(0.25), weighted(), stats.bernoulli(0.25)]
    x, logits = np.full(N, 0.25, np.float32), torch.tensor(WEIGHTS)[None].log().numpy()
    with Context(build_folder, onnx_model(tmp_path, text), device) as context:
        *results, mask = context(x, logits, np.array(True))
        assert all(follows(*pair) for pair in zip(results, laws, strict=True))
        assert (results[-1] == mask).all()
        *_, y, mask = context(x, logits, np.array(False))
        assert (y == x).all() and mask.all()
        with pytest.raises(RuntimeError, match="Multinomial: the chances must be finite"):
            context(x, logits * np.float32("nan"), np.array(False))


STREAMS = """g (int64 trips) => (plain, own, steps) {
    plain = RandomUniform <shape=[300000]> ()
    own = RandomUniform <shape=[300000], seed=7.0> ()
    steps = Loop (trips, "") <body = step (int64 i, bool go) => (bool again, float[4] x) {
        again = Identity (go)
        x = RandomUniform <shape=[4]> ()
    }>
}"""


def test_when_numbers_repeat(build_folder, tmp_path):
    path, trips = onnx_model(tmp_path, STREAMS), np.array(3)
    with Context(build_folder, path) as context:
        first, second = context(trips), context(trips)
        context.reset(1)
        reseeded = context(trips)
        context.reset(0)
        np.testing.assert_equal([context(trips), context(trips)], [first, second])
    for device, threads in (("cpu", 3), ("reference", 1)):
        with Context(build_folder, path, device, threads) as context:
            np.testing.assert_equal(context(trips), first)
    np.testing.assert_equal(reseeded[1], first[1])
    streams = np.stack([*first[:2], *second[:2], reseeded[0], np.roll(first[0], 1)])
    assert np.abs(np.corrcoef(streams) - np.eye(6)).max() < 0.01
    assert len(np.unique([first[2], second[2], reseeded[2]])) == 36


def test_the_seed_flag(ferrule, tmp_path):
    path = onnx_model(tmp_path, "g () => (y) { y = RandomNormal <shape=[3]> () }")
    plain, zero, last = (
        ferrule("run", path, *seed).stdout for seed in ([], ["--seed=0"], [f"--seed={2**64 - 1}"])
    )
    assert plain == zero != last and "3xf32=" in last
    assert ferrule("run", path, "--seed=-1").returncode == 2
