"""Distances, losses that ask for a margin, and likelihoods of counts, numbers and transcripts."""

from tests.engine.table.notation import lines
from tests.engine.table.spatial import calls

SIGNS = "(mask * 2 - 1)"

DISTANCES = [
    *calls("cosine_similarity", "m, m2; m, v, -1; m, col; m * 0, m2; ties, m2, 0, 3.0; ints, m"),
    *calls("pairwise_distance", "m, m2; m, v, 1, 0.5, True; v, v2, inf; ties, ties"),
    *calls("pdist", "m; w, 1; m, 3; m, inf; m[:1]; ties[[0, 0, 1]]"),
    *calls("bilinear", "m, m2, keys[0, :, :4], v; u, v, cube; none, none, keys[0, :, :4]"),
]

MARGINS = [
    *calls("margin_ranking_loss", f"m, m2, {SIGNS}; m, m2, unit, 0.5, reduction='none'"),
    *calls("hinge_embedding_loss", f"m, {SIGNS}; m, ints, 0.3, False; edge, edge.sign(), 0.5"),
    *calls(
        "cosine_embedding_loss",
        f"m, m2, {SIGNS}[:, 0]; m, m2, -{SIGNS}[:, 0], -0.9, None, False; v, v2, int0 - 2",
    ),
    *calls("triplet_margin_loss", "m, m2, pos; m, m2, unit, 2.0, 1, 0.1, True, reduction='none'"),
    *calls(
        "triplet_margin_with_distance_loss",
        "m, m2, pos; m, m2, pos, distance_function=F.cosine_similarity, swap=True, margin=2.0",
    ),
    *calls("soft_margin_loss", f"m, {SIGNS}.to(m); m, {SIGNS}[0].to(m), reduction='none'"),
    *calls("multilabel_soft_margin_loss", "m, unit; m, mask.long(), v, reduction='none'; v, v2"),
    *calls(
        "multi_margin_loss",
        """
    m, labels; m, labels, 2, 0.5, divisors.to(m), reduction="none"; v, int0, reduction="none"
    v, labels[:1], reduction="none"; ties, labels, margin=3
    """,
    ),
    *calls(
        "multilabel_margin_loss",
        """
    m, ints.clamp(-1, 3); m, ints % 4, reduction="none"; v, rows - 1, reduction="none"
    """,
    ),
]

DENSITIES = [
    *calls("poisson_nll_loss", "m, pos; pos, unit * 4, False, True, eps=0.1, reduction='none'"),
    *calls(
        "gaussian_nll_loss",
        "m, m2, pos; m, v, pos[:, 0], True; m, m2, pos[:1], reduction='none'; m, m2, 0.5",
    ),
    "F.gaussian_nll_loss(double, m, unit, eps=0.5)",
]

STEPS = "signal.permute(2, 0, 1).log_softmax(2)"
TRANSCRIPTS = calls(
    "ctc_loss",
    f"""
    {STEPS}, grid + 1, (9, 7), (4, 3); {STEPS}, grid, [9, 5], [0, 2], 3, "none"
    {STEPS}, grid[0] + 1, labels[::2] + 2, divisors[::2] + labels[:2] // 3, reduction="sum"
    {STEPS}, grid + 1, (4, 9), (4, 4), zero_infinity=True
    {STEPS}.detach(), grid + 1, (4, 0), (4, 0), reduction="none"
    {STEPS}[:, 0], grid[0] + 1, int0 * 3, int0 + 1, reduction="none"
    double[:, None], grid[:1] + 1, [3], [2]
    """,
)

CASES = [*DISTANCES, *MARGINS, *DENSITIES, *TRANSCRIPTS]

MODULES = lines(f"""
    CosineSimilarity() <- m, m2; PairwiseDistance(1, keepdim=True) <- m, m2
    Bilinear(4, 4, 2) <- m, m2; Bilinear(3, 4, 1, False) <- u, v
    MarginRankingLoss(0.5) <- m, m2, {SIGNS}; HingeEmbeddingLoss(reduction="sum") <- m, {SIGNS}
    CosineEmbeddingLoss(-0.5, False) <- m, m2, {SIGNS}[:, 0]
    TripletMarginLoss(2.0, 1, swap=True) <- m, m2, pos
    TripletMarginWithDistanceLoss(margin=2.0) <- m, m2, pos
    TripletMarginWithDistanceLoss(distance_function=nn.CosineSimilarity()) <- m, m2, pos
    SoftMarginLoss(reduction="none") <- m, {SIGNS}.to(m)
    MultiLabelSoftMarginLoss(t.arange(4.0)) <- m, unit
    MultiMarginLoss(2, 0.5, t.arange(4.0)) <- m, labels; MultiLabelMarginLoss() <- v, rows - 1
    PoissonNLLLoss(False, True) <- pos, unit * 4; GaussianNLLLoss(full=True) <- m, m2, pos
    CTCLoss(3, "sum") <- {STEPS}, grid, (9, 7), (4, 3)
""")

MISTAKES = {
    "F.cosine_similarity(m, u)": "cosine_similarity cannot broadcast",
    "F.pdist(v)": "pdist needs a matrix",
    "F.bilinear(v, v, cube)": r"a weight \(O, A, B\), but got \(4,\), \(4,\) and \(2, 3, 4\)",
    "F.margin_ranking_loss(m, m, v)": "equally many dimensions",
    "F.cosine_embedding_loss(m, m, m)": r"a target \(N,\)",
    "F.triplet_margin_loss(m, m, m, 0)": "margin above 0",
    "F.multi_margin_loss(m, labels + 1)": "label: index 4 is out of bounds",
    "F.multi_margin_loss(m, rows)": "int64 labels to match",
    "F.multi_margin_loss(m, labels, 3)": "p of 1 or 2",
    "F.multilabel_margin_loss(m, ints)": "index -7 is out of bounds",
    "F.gaussian_nll_loss(m, m, pos[0])": "a variance for each prediction",
    "F.gaussian_nll_loss(m, m, -1.0)": "negative variance",
    f"F.ctc_loss({STEPS}, grid, (9, 10), (1, 1))": r"input_lengths, from 0 to 9, but got \[9, 10\]",
    f"F.ctc_loss({STEPS}, rows, (9, 9), (1, 1))": "all 2 labels in one vector",
}
