import copy
import inspect
import pickle

import numpy as np
import pytest
import torch

import engine
import engine.distributions
from tests.engine.oracle import assert_same, weighted_sum
from tests.engine.table.notation import lines

DISTRIBUTIONS = lines("""
    Normal(x, s); Normal(0, 1); Normal(x[0], 0.5); Normal(x.T, s[:, None]); Laplace(x, s)
    Laplace(1, 2.0); Exponential(s); Exponential(2); Uniform(x, x + s); Uniform(-1, 3)
    LogNormal(x, s); Bernoulli(p); Bernoulli(logits=x.T); Bernoulli(0.5); Bernoulli(edges)
    Categorical(p); Categorical(logits=x); Categorical(s); Categorical(edges)
    Categorical(logits=x.masked_fill(edges == 0, -t.inf))
    Categorical(logits=x[:, None] * s[:, None])
    OneHotCategorical(p); OneHotCategorical(logits=s); Independent(Normal(x, s), 1)
    Independent(Bernoulli(p), 2); Independent(OneHotCategorical(p), 1)
    Independent(Uniform(0, s), 0)
    Multinomial(7, p); Multinomial(logits=s); Multinomial(3, edges)
    MultivariateNormal(x, m @ m.T); MultivariateNormal(s, precision_matrix=m @ m.T)
    MultivariateNormal(s, scale_tril=m.tril() * p[:, None])
""")
QUERIES = lines("""
    d.sample(); d.sample((4, 5)); d.rsample(); d.rsample(t.Size([20])); d.mean; d.mode; d.variance
    d.stddev; d.entropy(); d.perplexity(); d.log_prob(d.sample((2,))); d.log_prob(d.rsample())
    d.cdf(d.sample((2,))); d.icdf(t.tensor(0.3).to(d.mean)); d.enumerate_support()
    d.enumerate_support(False); d.expand((2, *d.batch_shape)).sample([3])
    d.expand((2, *d.batch_shape)).log_prob(d.sample()); d.support.check(d.sample((2,)) - 1)
    d.probs; d.logits; d.param_shape; d.batch_shape; d.event_shape; d.has_rsample
    d.covariance_matrix; d.precision_matrix; d.scale_tril
""")
PAIRS = lines("""
    Normal(x, s), Normal(0, 1); Normal(s, p), Normal(x, s); LogNormal(x, s), LogNormal(s, p)
    Bernoulli(p), Bernoulli(logits=x); Bernoulli(edges), Bernoulli(p)
    Bernoulli(p), Bernoulli(edges)
    Categorical(p), Categorical(logits=s); Categorical(edges), Categorical(edges.flip(0))
    Categorical(edges), Categorical(s); OneHotCategorical(s), OneHotCategorical(p)
    Exponential(s), Exponential(p); Laplace(x, s), Laplace(s, p); Uniform(0, p), Uniform(x, 4)
    Uniform(0, p), Normal(x, s); Laplace(x, s), Normal(s, p); Exponential(s), Normal(x, p)
    Independent(Normal(x, s), 1), Independent(Normal(s, p), 1)
    MultivariateNormal(x, m @ m.T), MultivariateNormal(s, scale_tril=m.T.tril())
    MultivariateNormal(s, m @ m.T), MultivariateNormal(s * 2, scale_tril=m.tril() * p[:, None])
""")
VALUES = {
    "x": [[0.3, -1.2, 2.0], [-0.5, 0.1, 0.9]],
    "s": [0.5, 1.0, 1.7],
    "p": [[0.2, 0.7, 0.4], [0.9, 0.15, 0.6]],
    "edges": [[0.0, 1.0, 0.5], [0.3, 0.0, 0.3]],
    "m": [[1.5, 0.2, -0.3], [0.4, 1.0, 0.1], [-0.6, 0.5, 2.0]],
}


def scope(library, dtype="float64", device="cpu"):
    inputs = {
        name: library.tensor(np.array(values, dtype), device=device, requires_grad=name != "edges")
        for name, values in VALUES.items()
    }
    return vars(library.distributions) | inputs | {"t": library}


def compare(expression, dtype, device="cpu"):
    """Compare a seeded result and its gradients with PyTorch's. Where it has none, nor may we."""
    ours, theirs = scope(engine, dtype, device), scope(torch, dtype)
    engine.manual_seed(1), torch.manual_seed(1)
    try:
        expected = eval(expression, theirs)
    except (NotImplementedError, AttributeError) as error:
        with pytest.raises(type(error)):
            eval(expression, ours)
        return
    result = eval(expression, ours)
    if not torch.is_tensor(expected):
        assert result == expected, expression
        return
    assert_same(result, expected, expression)
    assert result.requires_grad == expected.requires_grad, expression
    assert_same(engine.randperm(9), torch.randperm(9), f"the draws after {expression}")
    if expected.requires_grad and expected.isfinite().all():
        weighted_sum(engine, [result]).backward(), weighted_sum(torch, [expected]).backward()
        for name in VALUES:
            mine, reference = (
                x[name] * 0 if x[name].grad is None else x[name].grad for x in (ours, theirs)
            )
            assert_same(mine, reference, f"{name}.grad of {expression}")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_agrees_with_pytorch(distribution, dtype, request):
    if distribution.startswith("Multinomial"):
        # PyTorch computes the entropy's log(n!) in its default dtype, whatever that of probs.
        torch.set_default_dtype(getattr(torch, dtype))
        request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    for query in QUERIES:
        compare(f"(lambda d: {query})({distribution})", dtype)


@pytest.mark.parametrize("pair", PAIRS)
def test_kl_divergence_agrees_with_pytorch(pair):
    compare(f"kl.kl_divergence({pair})", "float64")


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_has_pytorchs_repr_and_signature(distribution):
    def describe(library):
        built = eval(distribution, scope(library))
        arguments = inspect.signature(type(built)).parameters.values()
        text = repr(built).replace(f"{library.__name__}.", "")
        return text, [(item.name, item.default) for item in arguments]

    assert describe(engine) == describe(torch)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("Normal(0, -1)", "scale of Normal must be above 0"),
        ("Normal(x * t.nan, 1)", "loc of Normal must be numbers other than NaN"),
        ("Normal([0, 1], 1)", "tensors or numbers, not list"),
        ("Normal(0, 1).log_prob(0.5)", "needs a tensor as its value, not float"),
        ("Normal(x, 1).log_prob(x.T)", r"batch_shape \(2, 3\) .* shape \(3, 2\)"),
        ("Normal(0, 1).sample(5)", r"such as \(5,\)"),
        ("Uniform(1, 1)", "low of Uniform must be below high"),
        ("Uniform(0, 1).log_prob(s)", "from low to high"),
        ("Bernoulli(s)", "from 0 to 1"),
        ("Bernoulli(p).log_prob(p)", "0 or 1"),
        ("Bernoulli()", "exactly one of probs and logits, but got 0"),
        ("Categorical(p, x)", "exactly one of probs and logits, but got 2"),
        ("Categorical(x)", "at least 0, with a sum of 1"),
        ("Categorical(s * 0)", "at least 0, with a sum of 1"),
        ("Categorical(s[0])", "a dimension of categories"),
        ("Categorical(s).log_prob(t.tensor(3))", "whole numbers from 0 to 2"),
        ("Categorical(s).log_prob(t.tensor(0.5))", "whole numbers from 0 to 2"),
        ("OneHotCategorical(s).log_prob(t.ones(3))", "a single 1"),
        ("OneHotCategorical(s).log_prob(t.ones(1))", r"event_shape \(3,\)"),
        ("Exponential(1).log_prob(x)", "at least 0"),
        ("LogNormal(0, 1).log_prob(x)", "above 0"),
        ("Independent(Normal(s, 1), 2)", "cannot take 2 dimensions"),
        ("Multinomial(2, s).log_prob(t.ones(3))", "sum to at most 2"),
        ("MultivariateNormal(s, m)", "symmetric and positive definite"),
        ("MultivariateNormal(s, -m @ m.T)", "symmetric and positive definite"),
        ("MultivariateNormal(s, scale_tril=m)", "lower triangular"),
        ("MultivariateNormal(s, s)", r"matrix of \(\*, D, D\)"),
        ("kl_divergence(Normal(0, 1), Categorical(s))", "no formula for Normal and Categorical"),
    ],
)
def test_refuses_what_pytorch_refuses(expression, message):
    with pytest.raises((ValueError, TypeError, NotImplementedError)) as theirs:
        eval(expression, scope(torch))
    with pytest.raises(theirs.type, match=message):
        eval(expression, scope(engine))


def test_validation_can_be_switched_off_for_one_or_for_all():
    D = engine.distributions
    assert D.Uniform(0, 1, validate_args=False).log_prob(engine.tensor(2.0)) == -np.inf
    D.Distribution.set_default_validate_args(False)
    try:
        assert D.Normal(0, -1).scale == -1
        with pytest.raises(ValueError, match="above 0"):
            D.Normal(0, -1, validate_args=True)
    finally:
        D.Distribution.set_default_validate_args(True)


def test_a_parameter_first_read_without_grad_still_has_its_gradient():
    logits = engine.zeros(2, requires_grad=True)
    distribution = engine.distributions.Categorical(logits=logits)
    with engine.no_grad():
        distribution.sample()
    distribution.probs[0].backward()
    assert logits.grad.tolist() == [0.25, -0.25]


def test_a_users_own_distribution_and_divergence_work():
    def run(t):
        D = t.distributions

        class Shifted(D.Normal):
            def __init__(self, shift):
                self.shift = shift
                super().__init__(t.zeros(2), 1)

            def sample(self, sample_shape=()):
                return super().sample(sample_shape) + self.shift

            def rsample(self, sample_shape=()):
                return super().rsample(sample_shape) + self.shift

        t.manual_seed(0)
        own, normal = Shifted(3), D.Normal(1, 2)
        inherited = D.kl_divergence(own, normal)
        D.register_kl(Shifted, D.Normal)(lambda p, q: p.loc + p.shift)
        with pytest.raises(NotImplementedError):
            own.expand((3, 2))
        pairs = [(own, normal), (own, own), (normal, own)]
        return t.stack([own.sample(), inherited, *(D.kl_divergence(*pair) for pair in pairs)])

    assert_same(run(engine), run(torch))


def test_a_distribution_can_be_copied_and_pickled():
    original = engine.distributions.Independent(engine.distributions.Uniform(engine.zeros(2), 2), 1)
    for duplicate in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert duplicate.entropy().item() == pytest.approx(np.log(4))
