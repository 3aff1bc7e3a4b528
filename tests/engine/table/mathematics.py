"""The less common elementwise functions, running results, ranks and statistics."""

from tests.engine.table.notation import each, lines, unary

ELEMENTWISE = [
    *(case for name in ("erfc", "exp2", "deg2rad", "rad2deg") for case in unary(name)),
    *(case for name in ("erfinv", "logit") for case in unary(name, "unit")[:2]),
    *each("§.lgamma()", "pos", "m", "ints", "none"),
    *lines("""
    t.acosh(pos + 1); t.atanh(edge); edge.erfinv(); unit.logit(0.3); t.sinc(m); edge.sinc()
    wild.detach().lgamma(); t.digamma(single); pos.detach().digamma(); t.polygamma(2, pos)
    t.mvlgamma(pos + 1, 3); t.asinh(m); huge.asinh(); ints.asinh(); unit.atanh()
    t.frac(m * 3); t.ldexp(m, rows); t.float_power(single, 2); t.rsub(m, v, alpha=2)
    t.hypot(m, v); t.logaddexp(m, v); t.logaddexp(huge, huge[:, None]); t.logaddexp2(m, col)
    t.xlogy(m, pos); t.xlogy(edge, edge.abs()[:, None]).detach(); t.xlogy(2, pos); t.fmod(m * 5, v)
    ints.fmod(divisors); t.fmax(wild, m); wild.fmin(m); t.fmax(ints, m); t.copysign(m, divisors)
    t.copysign(edge, edge.detach()[:, None])
    t.heaviside(ties.detach(), v.detach()); edge.signbit()
    wild.isposinf(); t.isneginf(wild); ints << 2; 64 >> rows; ints.bitwise_and(divisors)
    t.special.entr(unit); t.special.entr(edge).detach(); t.special.ndtr(m); t.special.expit(m)
    t.special.gammaln(pos); t.arctan(m); t.true_divide(ints, 2); m.greater(v); t.absolute(m)
    ints.short() * 3; ints.char() + bytes; ints.to(t.int16).sum(); ints.char().cumsum(0)
    ints.short() / 2; t.ones(2, dtype=t.int16) * 2.5; ints.char() @ ints.char().T
    t.arange(0.5, 5, 1.5, dtype=t.int64); t.arange(0.5, 5, 1.5, dtype=t.int32)
    t.logspace(-1, 2, 7); t.logspace(0, 4, 5, base=2, dtype=t.int64); mask.sum_to_size(1, 4)
    """),
]

RUNNING = [
    *each("t.cumprod(§)", "m, 1", "cube, 0", "ties, 1", "ints, 0", "s, 0", "none, 0", "signal, -1"),
    *each("t.cummax(§)", "m, 1", "ties, 1", "wild, 1", "ints, 0", "s, 0", "signal, 2"),
    *each("t.diff(§)", "m", "m, 2, 0", "mask", "m, 9", "m, prepend=col, append=m2", "m, 0"),
    *lines("""
    m.cummin(0); ties.cummin(-1).indices; t.logcumsumexp(signal, 2); t.trapezoid(m)
    t.trapezoid(m, u, dim=0); t.trapz(cube, m); t.cumulative_trapezoid(m, dx=0.5); t.trapezoid(ints)
    """),
]

RANKS = [
    *each("t.median(§)", "m", "ties", "m, 1", "cube, 1, True", "ints", "s, 0"),
    *each("t.quantile(§)", "m, 0.3", "cube, t.tensor([0, 0.5, 1]).to(m), 1, True", "s, 0.5"),
    *each("m.quantile(0.4, 1, interpolation='§')", "lower", "higher", "nearest", "midpoint"),
    *each("t.searchsorted(§)", "v.sort()[0], m", "m.sort()[0], m2", "ties[0].sort()[0], ties"),
    *each("t.unique(§)", "ints", "rows, True, True, True", "grid, return_counts=True, dim=1"),
    *lines("""
    wild.median(1).values.detach(); wild.nanmedian(1).values.detach(); wild.detach().median()
    wild[:1].detach().nanquantile(0.25, 1); wild[:1].detach().quantile(0.25); m.kthvalue(2)
    t.kthvalue(cube, 3, 1, True); ints.mode(); grid.mode(0).values; ties.mode(1, True); m.msort()
    t.aminmax(m.detach(), dim=0); ints.aminmax(); t.bucketize(ints, t.tensor([0, 3, 5]), right=True)
    t.searchsorted(v, 0.1, sorter=v.argsort(), out_int32=True); ties.detach().unique()
    rows.unique_consecutive(True, True); none.detach().unique(); t.isin(ints, divisors)
    t.isin(3, ints, invert=True); m.detach().histc(5); ties.detach().histc(4, -2, 2)
    t.histogram(m.detach(), 3, density=True); m.detach().histogram(v.detach().sort()[0])
    t.bincount(rows, v.detach(), 5); rows.bincount(divisors)
    """),
]

STATISTICS = [
    *each("t.cdist(§)", "m, sq", "cube, m, 1", "m, sq, 3", "m, m", "m, sq, inf"),
    *lines("""
    t.var_mean(m); t.std_mean(cube, 1, keepdim=True); t.var_mean(m, False); m.nanmean(1)
    wild[:1].nansum(); wild[:1].nanmean(1, True); t.cov(m); v.cov(correction=0); ints.cov()
    t.cov(m, fweights=rows + 1, aweights=(rows + 2).to(m)); t.corrcoef(m); t.dist(m, v, 3)
    t.cdist(m, sq, compute_mode='use_mm_for_euclid_dist'); m.renorm(2, 0, 1.5); m.norm('nuc')
    """),
]

CASES = [*ELEMENTWISE, *RUNNING, *RANKS, *STATISTICS]

MISTAKES = {
    "m.kthvalue(5)": "no number 5",
    "none.median(0)": "which is empty",
    "m.quantile(1.5)": "q from 0 to 1",
    "ints.quantile(0.5)": "floating-point",
    "t.searchsorted(m, sq)": r"cannot look for shape \(4, 4\)",
    "t.cdist(m, w)": r"needs \(\*, P, M\)",
    "t.diff(m, -1)": "order of at least 0",
    "t.trapezoid(m, u)": "one x for each y",
    "wild.detach().histc()": "finite range",
    "t.cov(cube)": "at most 2 dimensions",
    "t.tensor([200], dtype=t.int8)": "does not fit",
}
