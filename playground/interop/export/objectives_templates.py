"""The fixed text of the loop in `objectives_loop.py`. `{lib}` is the name of its library."""

LOAD_DATA = '''\
def load_data():
    """Return the training set and the test set, each with a tensor for each field."""

    def load(subset):
        return [
{fields}
        ]

    with np.load(HERE / "{data}") as data:
        return load("train"), load("test")'''

SET_UP = '''\
def parameters_of(net, *layers):
    """Return the parameters at or below some names, apart from the frozen ones."""
    starts = tuple(f"{{layer}}." for layer in layers)
    found = (p for name, p in net.named_parameters() if f"{{name}}.".startswith(starts))
    return [p for p in found if p.requires_grad]


def set_up_training(net):
    """Return each objective's {returned}."""
    objectives = []
{objectives}
    return objectives


def train_step(objectives, batch{scale}):
    """Let each objective take its turn on a batch, and return their losses."""
    losses = []
    for compute_loss, optimizer{scheduler} in objectives:
        parameters = optimizer.param_groups[0]["params"]
        optimizer.zero_grad()
        loss = compute_loss(*batch)
{step}
        losses.append(loss.item())
    return losses'''

AVERAGE_GRADIENTS = [
    "for p in parameters:",
    "    if PROCESSES > 1 and p.grad is not None:",
    "        distributed.all_reduce(p.grad.div_(PROCESSES))",
]

TRAIN = '''\
def train(net, objectives, data, device):
    """Train for one epoch, in a random order, and return the mean loss."""
    net.train()
    total = 0.0
    for rows in {batches}:
        batch = [field[rows].to(device) for field in data]{augment}
        total += sum(train_step(objectives, batch)) * len(rows)
    return total / len(data[0])'''

TRAIN_DISTRIBUTED = '''\
def train(net, objectives, data, device, epoch):
    """Train for one epoch, in a random order, and return this process's mean loss.

    Every process draws the same batches and takes its own part of each. Gradients are
    averaged over the processes, so each weights its loss by the size of its part.
    """
    net.train()
    total, shuffler = 0.0, torch.Generator().manual_seed(SEED + epoch)
    for rows in {batches}:
        shard = rows[RANK::PROCESSES]
        scale = PROCESSES * len(shard) / len(rows)
        part = shard if len(shard) else rows  # An empty shard must still synchronize.
        batch = [field[part].to(device) for field in data]{augment}
        total += sum(train_step(objectives, batch, scale)) * len(rows)
    return total / len(data[0])'''

EVALUATE = '''\
def evaluate(net, objectives, data, device):
    """Return the test metrics, as text."""
    net.eval()
    total = 0.0{start}
    with {lib}.no_grad():
        for rows in {lib}.arange(len(data[0])).split(BATCH_SIZE):
            batch = [field[rows].to(device) for field in data]
            for compute_loss, *_ in objectives:
                total += compute_loss(*batch).item() * {part}{count}
    return f"test loss {{total / {whole}:.4g}}{accuracy}"'''

PREDICT_SCORES = '''\
def predict_scores(net, batch):
    """Return the scores of the classes for a batch, without reading its labels."""
{body}'''

FIT = '''\
def fit(epochs=EPOCHS, device="cpu", trained=False, weights=None):
    """Train a network for some epochs, and return it."""{device}
    {lib}.manual_seed(SEED)
    train_data, test_data = load_data()
    net = Net()
    if trained or weights:
        load_weights(net, weights){fixed}
    objectives = set_up_training(net.to(device)){join}
    for epoch in range(epochs + 1):
        title = "before training:"
        if epoch:
            loss = train(net, objectives, train_data, device{epoch})
            title = f"epoch {{epoch}}: train loss {{loss:.4g}},"
{report}{leave}
    return net'''

DISTRIBUTED_FIT = {
    "device": """
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))""",
    "join": """
    if PROCESSES > 1:
        distributed.init_process_group("gloo" if device == "cpu" else "nccl")
        torch.manual_seed(SEED + RANK)  # Each process has its own dropout and noise.""",
    "epoch": ", epoch",
    "leave": """
    if PROCESSES > 1:
        distributed.destroy_process_group()""",
}

SAMPLE = '''\
def sample(net, batch):
    """Generate a sample for each row of a batch, in the form of the data file."""
    net.eval()
    with {lib}.no_grad():
{body}


def save_samples(net, path, device):
    """Write 1,000 new samples as the array x. Test samples give any conditions."""
    data = load_data()[1]
    rows = {lib}.randint(len(data[0]), (1000,))
    samples = sample(net, [field[rows].to(device) for field in data])
    np.savez(path, x=samples.cpu().numpy())'''
