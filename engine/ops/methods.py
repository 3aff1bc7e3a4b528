"""Which functions are also methods of `Tensor`. For the elementwise ones, see `operators.py`."""

from __future__ import annotations

from engine import dtypes
from engine.ops import (
    arrangement,
    assembly,
    contractions,
    conversion,
    counting,
    creation,
    diagonals,
    extremes,
    gather,
    indexing,
    matrices,
    norms,
    products,
    random,
    ranks,
    reduction,
    scans,
    scatter,
    softmax,
    statistics,
    views,
    writes,
)
from engine.ops.operators import Operators
from engine.ops.writes import in_place_view, with_in_place


class Methods(Operators):
    """The mathematical methods of `Tensor`."""

    __slots__ = ()

    sum = reduction.sum
    mean = reduction.mean
    prod = reduction.prod
    logsumexp = reduction.logsumexp
    count_nonzero = reduction.count_nonzero
    any = reduction.any
    all = reduction.all
    cumsum, cumsum_ = with_in_place(reduction.cumsum)
    sum_to_size = reduction.sum_to_size
    log_softmax = softmax.log_softmax
    softmax = softmax.softmax

    cumprod, cumprod_ = with_in_place(scans.cumprod)
    cummax = scans.cummax
    cummin = scans.cummin
    logcumsumexp = scans.logcumsumexp
    diff = scans.diff

    var = statistics.var
    std = statistics.std
    nansum = statistics.nansum
    nanmean = statistics.nanmean
    cov = statistics.cov
    corrcoef = statistics.corrcoef
    norm = norms.norm
    dist = norms.dist
    renorm, renorm_ = with_in_place(norms.renorm)

    max = extremes.max
    min = extremes.min
    amax = extremes.amax
    amin = extremes.amin
    argmax = extremes.argmax
    argmin = extremes.argmin
    sort = extremes.sort
    argsort = extremes.argsort
    topk = extremes.topk
    aminmax = extremes.aminmax
    msort = ranks.msort
    kthvalue = ranks.kthvalue
    median = ranks.median
    nanmedian = ranks.nanmedian
    mode = ranks.mode
    quantile = ranks.quantile
    nanquantile = ranks.nanquantile
    unique = counting.unique
    unique_consecutive = counting.unique_consecutive
    bincount = counting.bincount
    histc = counting.histc
    histogram = counting.histogram

    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    vdot, ger = dot, outer
    addmm, addmm_ = with_in_place(contractions.addmm)
    addmv, addmv_ = with_in_place(contractions.addmv)
    addr, addr_ = with_in_place(contractions.addr)
    addbmm, addbmm_ = with_in_place(contractions.addbmm)
    baddbmm, baddbmm_ = with_in_place(contractions.baddbmm)
    inner = contractions.inner
    kron = contractions.kron
    cross = contractions.cross

    inverse = matrices.inverse
    pinverse = matrices.pinverse
    det = matrices.det
    logdet = matrices.logdet
    slogdet = matrices.slogdet
    matrix_power = matrices.matrix_power
    matrix_exp = matrices.matrix_exp
    cholesky = matrices.cholesky
    cholesky_solve = matrices.cholesky_solve
    cholesky_inverse = matrices.cholesky_inverse
    qr = matrices.qr
    svd = matrices.svd

    view = views.view
    view_as = views.view_as
    reshape = views.reshape
    reshape_as = views.reshape_as
    flatten = views.flatten
    squeeze, squeeze_ = views.squeeze, in_place_view(views.squeeze)
    unsqueeze, unsqueeze_ = views.unsqueeze, in_place_view(views.unsqueeze)
    transpose, transpose_ = views.transpose, in_place_view(views.transpose)
    t, t_ = views.t, in_place_view(views.t)
    permute = views.permute
    expand = views.expand
    expand_as = views.expand_as
    narrow = views.narrow
    split = views.split_method
    chunk = views.chunk
    unbind = views.unbind
    select = views.select
    unflatten = views.unflatten
    movedim = views.movedim
    swapaxes, swapdims, moveaxis = transpose, transpose, movedim
    broadcast_to, split_with_sizes = expand, split
    T = H = property(views.reverse_dims)
    mT = mH = property(views.transpose_matrices)

    repeat = assembly.repeat
    repeat_interleave = assembly.repeat_interleave
    flip = assembly.flip
    roll = assembly.roll
    tile = arrangement.tile
    ravel = arrangement.ravel
    fliplr = arrangement.fliplr
    flipud = arrangement.flipud
    rot90 = arrangement.rot90
    tensor_split = arrangement.tensor_split
    hsplit = arrangement.hsplit
    vsplit = arrangement.vsplit
    dsplit = arrangement.dsplit

    unfold = diagonals.unfold
    diagonal = diagonals.diagonal
    diag = diagonals.diag
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    trace = diagonals.trace
    fill_diagonal_ = diagonals.fill_diagonal_
    tril, tril_ = with_in_place(assembly.tril)
    triu, triu_ = with_in_place(assembly.triu)

    index_select = gather.index_select
    masked_select = gather.masked_select
    nonzero = gather.nonzero
    argwhere = gather.argwhere
    take_along_dim = gather.take_along_dim
    take = gather.take
    gather = gather.gather

    scatter_add, scatter_add_ = with_in_place(scatter.scatter_add)
    scatter_reduce, scatter_reduce_ = with_in_place(scatter.scatter_reduce)
    index_add, index_add_ = with_in_place(scatter.index_add)
    index_copy, index_copy_ = with_in_place(scatter.index_copy)
    index_fill, index_fill_ = with_in_place(scatter.index_fill)
    index_reduce, index_reduce_ = with_in_place(scatter.index_reduce)
    index_put, index_put_ = with_in_place(scatter.index_put)
    put, put_ = with_in_place(scatter.put)
    masked_scatter, masked_scatter_ = with_in_place(scatter.masked_scatter)
    scatter, scatter_ = with_in_place(scatter.scatter)

    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    resize_ = writes.resize_
    resize_as_ = writes.resize_as_
    uniform_ = random.uniform_
    normal_ = random.normal_
    random_ = random.random_
    exponential_ = random.exponential_
    cauchy_ = random.cauchy_
    geometric_ = random.geometric_
    log_normal_ = random.log_normal_
    bernoulli = random.bernoulli
    bernoulli_ = random.bernoulli_
    multinomial = random.multinomial

    new = creation.new
    new_tensor = creation.new_variant(creation.tensor)
    new_empty = creation.new_variant(creation.empty)
    new_zeros = creation.new_variant(creation.zeros)
    new_ones = creation.new_variant(creation.ones)
    new_full = creation.new_variant(creation.full)

    clone = conversion.clone
    contiguous = conversion.contiguous
    is_contiguous = conversion.is_contiguous
    pin_memory = conversion.pin_memory
    to = conversion.to
    cpu = conversion.cpu
    cuda = conversion.cuda
    type = conversion.tensor_type
    type_as = conversion.type_as
    float = conversion.cast_to(dtypes.float32)
    double = conversion.cast_to(dtypes.float64)
    long = conversion.cast_to(dtypes.int64)
    int = conversion.cast_to(dtypes.int32)
    short = conversion.cast_to(dtypes.int16)
    char = conversion.cast_to(dtypes.int8)
    half = conversion.cast_to(dtypes.float16)
    bfloat16 = conversion.cast_to(dtypes.bfloat16)
    byte = conversion.cast_to(dtypes.uint8)
    bool = conversion.cast_to(dtypes.bool)

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    __reversed__ = arrangement.flipud
