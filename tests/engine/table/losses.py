"""Loss functions."""

from tests.engine.table.notation import each, lines

DISTANCES = [
    f"F.{name}({arguments})"
    for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")
    for arguments in lines("""
    m, m2; m, v, reduction="sum"; m, m2, reduction="none"; s, s * 2; none, none
    edge, edge.detach() * 0, reduction="none"; huge, huge.detach() * 0, reduction="none"
    wild, ties, reduction="none"; ties, ties.flip(1)
    """)
] + lines("""
    F.mse_loss(v[None], t.arange(0, 4)); F.mse_loss(single, double); F.l1_loss(m, ints)
    F.mse_loss(m, m2, weight=pos); F.l1_loss(m, m2, weight=pos); F.huber_loss(m, m2, weight=pos)
    F.mse_loss(m, m2, reduction="sum", weight=pos); F.huber_loss(m, m2, "none", 0.3)
    F.smooth_l1_loss(m, m2, beta=0.3); F.smooth_l1_loss(m, m2, beta=0)
    F.smooth_l1_loss(edge, edge.detach() * 0, beta=2.5); F.huber_loss(m, m2, delta=np.float64(2))
    F.mse_loss(m, m2, False); F.l1_loss(m, m2, None, False); F.smooth_l1_loss(m, m2, False, True)
    nn.MSELoss(False)(m, m2); nn.L1Loss(None, False)(m, m2); nn.NLLLoss(None, False)(m, labels)
    F.mse_loss(m, m2, True, reduction="sum"); F.l1_loss(m, m2, reduce=True, reduction="none")
""")

# Weights are made from integers, because PyTorch refuses to differentiate most of them.
LABELS = [
    f"F.{name}({arguments})"
    for name in ("cross_entropy", "nll_loss")
    for arguments in lines("""
    m, labels; m, labels, reduction="none"; v, int0; v.detach(), labels[:1]; m, labels.byte()
    cube, grid, reduction="sum"; cube, grid, reduction="none"; none, labels[:0]
    image.contiguous(), t.arange(84).view(2, 7, 6) % 4; huge[None], labels[:1]
    wild, labels, reduction="none"
    m, labels, ignore_index=3; m, labels * 0 - 100; m, labels - 1, ignore_index=-1, reduction="none"
    m, labels, divisors.abs().to(m); v, int0, divisors.abs().to(v), reduction="none"
    cube, grid, (labels + 0.5).to(cube), ignore_index=1; m, labels, (rows - 2).abs().to(m)
    m, labels, None, False, 0; m, labels, None, None, -100, False; wild, labels, ignore_index=3
    """)
]

CROSS_ENTROPY = each(
    "F.cross_entropy(§)",
    *lines("""
    m, labels, label_smoothing=0.1; v, int0, label_smoothing=1.0; none, none
    m, labels, divisors.abs().to(m), ignore_index=0, label_smoothing=0.2
    cube, grid, (labels + 0.5).to(cube), ignore_index=1, reduction="none", label_smoothing=0.2
    m, unit; v, v2.softmax(0); cube, cube.softmax(2), reduction="none"; huge, huge.softmax(0)
    m, unit, pos[0], label_smoothing=0.3; cube, cube.softmax(2), u, reduction="sum"
    """),
)

BINARY = [
    f"F.{name}({arguments})"
    for name in ("binary_cross_entropy", "binary_cross_entropy_with_logits")
    for arguments in lines("""
    unit, unit2; unit, mask.to(unit), reduction="none"; s.sigmoid(), s.cos().abs(); none, none
    unit, unit2, divisors.abs().to(unit); unit, unit2, ints.abs().to(unit), False
    ties.clamp(0, 1), mask.to(ties), reduction="none"
    """)
] + each(
    "F.binary_cross_entropy_with_logits(§)",
    *lines("""
    m, unit, pos_weight=divisors.abs().to(m); m, unit, rows.to(m), pos_weight=int0.to(m)
    huge, t.full_like(huge, 0.3), reduction="none"; huge, (huge > 0).to(huge), reduction="none"
    edge, edge.detach().abs() / 4; wild[0], ties[2], reduction="none"
    double, mask.float(); single, mask.float(), ints.double()
    """),
)
BINARY += ["F.binary_cross_entropy_with_logits(single, mask.double()).dtype == t.float64"]

DIVERGENCE = each(
    "F.kl_div(§)",
    *lines("""
    m, unit; m, unit, reduction="batchmean"; m, unit[0], reduction="none"; m, unit, False
    m, m2, reduction="batchmean", log_target=True; s, s.exp(), reduction="batchmean"
    m, mask.to(m), reduction="sum"; wild, mask.to(wild), reduction="none"
    none, none, reduction="batchmean"; huge.log_softmax(0), huge.detach().softmax(0).flip(0)
    """),
)

CASES = [*DISTANCES, *LABELS, *CROSS_ENTROPY, *BINARY, *DIVERGENCE]

MODULES = lines("""
    MSELoss() <- m, m2; MSELoss(reduction="sum") <- m, m2; MSELoss(None, None, "none") <- m, m2
    L1Loss() <- m, m2; L1Loss(reduction="none") <- m, m2; SmoothL1Loss(beta=0.5) <- m, m2
    HuberLoss() <- m, m2; HuberLoss("sum", 0.5) <- m, m2
    CrossEntropyLoss() <- m, labels; CrossEntropyLoss(reduction="none") <- m, unit
    CrossEntropyLoss(t.arange(1.0, 4), None, 1, label_smoothing=0.1) <- cube, grid
    NLLLoss() <- m, labels; NLLLoss(t.arange(1.0, 4), None, 2, None, "sum") <- cube, grid
    BCELoss() <- unit, unit2; BCELoss(t.arange(4.0), reduction="sum") <- unit, unit2
    BCEWithLogitsLoss() <- m, unit
    BCEWithLogitsLoss(t.arange(4.0), pos_weight=t.arange(2.0, 6)) <- m, unit
    KLDivLoss(reduction="batchmean") <- m, unit; KLDivLoss(log_target=True) <- m, m2
""")

MISTAKES = {
    "F.mse_loss(m, m, reduction='max')": "reduction must be",
    "F.l1_loss(m, u)": r"l1_loss cannot broadcast shapes \(3, 4\) and \(3,\)",
    "F.mse_loss(m, m, weight=v)": r"a weight for each prediction, \(3, 4\), but got \(4,\)",
    "F.huber_loss(m, m, delta=0)": "delta above 0",
    "F.smooth_l1_loss(m, m, beta=-1)": "beta of 0 or more",
    "F.cross_entropy(m, labels + 1)": "index 4 is out of bounds for size 4",
    "F.nll_loss(m, labels - 1)": "nll_loss's label: index -1 is out of bounds",
    "F.cross_entropy(m, rows)": r"\(3, 4\) and \(4,\)",
    "F.cross_entropy(m, labels[:, None])": r"\(3, 4\) and \(3, 1\)",
    "F.cross_entropy(m, u)": r"int64 labels but got .*float32. Use .long\(\)",
    "F.cross_entropy(s, int0)": "a score for each class",
    "F.cross_entropy(ints, labels)": "cross_entropy needs a floating-point tensor",
    "F.cross_entropy(m, ints)": "as probabilities. They must be floats",
    "F.cross_entropy(m, unit, ignore_index=1)": "ignore_index does not apply",
    "F.cross_entropy(m, labels, t.ones(3))": "weight for each of 4 classes",
    "F.cross_entropy(m, labels, t.ones(4).double())": "float32 weight .* but got .*float64",
    "F.cross_entropy(m, labels, label_smoothing=2)": "from 0 to 1",
    "F.binary_cross_entropy(m, unit)": "from 0 to 1. For logits",
    "F.binary_cross_entropy(unit, pos)": "from 0 to 1",
    "F.binary_cross_entropy(unit, unit.double())": "float32 predictions and .*float64 targets",
    "F.binary_cross_entropy(unit[:, :1], unit[:, 0])": r"\(3, 1\) and targets of shape \(3,\)",
    "F.binary_cross_entropy_with_logits(m, ints)": r"target needs a floating.*Use .float\(\)",
    "F.binary_cross_entropy_with_logits(m, unit, pos_weight=t.ones(3))": r"broadcast to \(3, 4\)",
    "F.kl_div(m, u)": "kl_div cannot broadcast",
}
