"""The fixed text of a script. `{lib}` is the name of its library."""

HEADER = '''\
"""A network from Network Playground, and the loop that trains it.

{description}

Train it from scratch, or score the weights that were exported with it:

    python {script}
    python {script} --trained --epochs 0{usage}
"""'''

LOAD_DATA = '''\
def load_data():
    """Return x_train, y_train, x_test and y_test, ready for the network."""
    with np.load(HERE / "{data}") as data:
        x_train, x_test = prepare(data["x_train"]), prepare(data["x_test"])
{targets}
    return x_train, y_train, x_test, y_test'''

PREPARE = '''\
def {name}(x):
    """Turn an array of {what}, as they are stored, into the network's tensor."""
{body}'''

WEIGHTS = '''\
def load_weights(net, path=None):
    """Load a state dict from a file: by default, the one that was exported."""
    path = path or HERE / "{weights}"
{read}
    net.load_state_dict(state)


def save_weights(net, path):
    """Save the weights to a file, which Network Playground can load back."""
    tensors = net.state_dict().items()
    save_file({{key: x.cpu().contiguous().numpy() for key, x in tensors}}, path)'''

LOAD_FIXED = '''\
def load_fixed_tensors(net):
    """Load the exported tensors that are never learned, which any weights need."""
    names = [
{names}
    ]
    load_weights(exported := Net())
    state = exported.state_dict()
    net.load_state_dict({{name: state[name] for name in names}}, strict=False)'''

FIXED_BRANCH = """
    else:
        load_fixed_tensors(net)"""

READ_WITH_ENGINE = """\
    state = engine.load(path, map_location="cpu")"""

READ_WITH_TORCH = """\
    try:
        state = load_file(path)
    except SafetensorError:  # Then it should be a file of torch.save.
        state = torch.load(path, map_location="cpu", weights_only=True)"""

SET_UP = '''\
def set_up_training(net):
    """Return {returned}."""
{constructions}
    return criterion, optimizer{scheduler}


def train_step(net, criterion, optimizer{scheduler}, inputs, targets{scale}):
    """Take one optimizer step on a batch, and return its loss."""
    optimizer.zero_grad()
    outputs = net(inputs)
{step}
    return loss.item()'''

BATCHES = '''\
def batches(order):
    """Split indices into batches. A last batch of one joins the one before it."""
    parts = list(order.split(BATCH_SIZE))
    if len(parts) > 1 and len(parts[-1]) == 1 < BATCH_SIZE:  # {reason}
        parts[-2:] = [{lib}.cat(parts[-2:])]
    return parts'''

TRAIN = '''\
def train(net, training, x, y, device):
    """Train for one epoch, in a random order, and return the mean loss."""
    net.train()
    total = 0.0
    for batch in {batches}:
        inputs, targets = x[batch].to(device), y[batch].to(device){augment}
        total += train_step(net, *training, inputs, targets) * len(batch)
    return total / len(x)'''

TRAIN_DISTRIBUTED = '''\
def train(net, training, x, y, device, epoch):
    """Train for one epoch, in a random order, and return the mean loss.

    Every process draws the same batches and takes its own part of each. Gradients are
    averaged over the processes, so each weights its loss by the size of its part.
    """
    net.train()
    total = torch.zeros((), device=device)
    shuffler = torch.Generator().manual_seed(SEED + epoch)
    for batch in {batches}:
        shard = batch[RANK::PROCESSES]
        scale = PROCESSES * len(shard) / len(batch)
        part = shard if len(shard) else batch  # An empty shard must still synchronize.
        inputs, targets = x[part].to(device), y[part].to(device){augment}
        total += train_step(net, *training, inputs, targets, scale) * len(shard)
    if PROCESSES > 1:
        distributed.all_reduce(total)
    return total.item() / len(x)'''

EVALUATE = '''\
def evaluate(net, criterion, x, y, device):
    """Return the test metrics, as text."""
    net.eval()
    total = 0.0{start}
    with {lib}.no_grad():
        for batch in {lib}.arange(len(x)).split(BATCH_SIZE):
            outputs, targets = net(x[batch].to(device)), y[batch].to(device)
{loss}
            total += loss.item() * {part}{count}
    return f"test loss {{total / {whole}:.4g}}{accuracy}"'''

FIT = '''\
def fit(epochs=EPOCHS, device="cpu", trained=False, weights=None):
    """Train a network for some epochs, and return it."""
    {lib}.manual_seed(SEED)
    x_train, y_train, x_test, y_test = load_data()
    net = Net()
    if trained or weights:
        load_weights(net, weights){fixed}
    training = set_up_training(net.to(device))
    print("before training:", evaluate(net, training[0], x_test, y_test, device))
    for epoch in range(1, epochs + 1):
        loss = train(net, training, x_train, y_train, device)
        scores = evaluate(net, training[0], x_test, y_test, device)
        print(f"epoch {{epoch}}: train loss {{loss:.4g}}, {{scores}}")
    return net'''

FIT_DISTRIBUTED = '''\
def fit(epochs=EPOCHS, device="cpu", trained=False, weights=None):
    """Train a network for some epochs, and return it. Only rank 0 prints."""
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    torch.manual_seed(SEED)
    x_train, y_train, x_test, y_test = load_data()
    parallel = net = Net()
    if trained or weights:
        load_weights(net, weights){fixed}
    training = set_up_training(net.to(device))
    if PROCESSES > 1:
        distributed.init_process_group("gloo" if device == "cpu" else "nccl")
        parallel = nn.parallel.DistributedDataParallel(net)
        torch.manual_seed(SEED + RANK)  # Each process has its own dropout.
    if RANK == 0:
        print("before training:", evaluate(net, training[0], x_test, y_test, device))
    for epoch in range(1, epochs + 1):
        loss = train(parallel, training, x_train, y_train, device, epoch)
        if RANK == 0:
            scores = evaluate(net, training[0], x_test, y_test, device)
            print(f"epoch {{epoch}}: train loss {{loss:.4g}}, {{scores}}")
    if PROCESSES > 1:
        del parallel  # If it outlives the group, freeing it can deadlock.
        distributed.destroy_process_group()
    return net'''

MAIN = """\
def main():
    parser = argparse.ArgumentParser(description="Train the network.")
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="how long to train")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--trained", action="store_true", help="use exported weights")
    parser.add_argument("--weights", metavar="FILE", help="use this state dict")
    parser.add_argument("--save", metavar="FILE", help="save the weights at the end"){option}
    args = parser.parse_args()
    if args.weights and not Path(args.weights).is_file():
        parser.error(f"there is no file {{args.weights}}"){predict}
    if args.save and not Path(args.save).parent.is_dir():
        parser.error(f"there is no folder for {{args.save}}")
    save_path = args.save and Path(args.save).resolve()
    if save_path and save_path.is_file() and save_path.suffix != ".safetensors":
        parser.error(f"{{args.save}} exists and is not a .safetensors file"){check}
    net = fit(args.epochs, args.device, args.trained, args.weights)
    if args.save{first}:
        save_weights(net, args.save){samples}


if __name__ == "__main__":
    main()"""

SAMPLES_OPTION = """
    parser.add_argument("--samples", metavar="FILE", help="write 1,000 to a new .npz")"""

SAMPLES_CHECK = """
    new = args.samples and Path(args.samples)
    if new and (new.exists() or new.suffix != ".npz" or not new.parent.is_dir()):
        parser.error("--samples needs a new .npz file in a folder that exists")"""

SAMPLES_BRANCH = """
    if args.samples{first}:
        save_samples(net, args.samples, args.device)"""

PREDICT_OPTION = """
    parser.add_argument("--predict", nargs="+", metavar="FILE", help="only predict")"""

READING_OPTIONS = """
    for name in ("encoding", "separator", "decimal", "sheet"):
        parser.add_argument(f"--{name}", help="of the table to predict")
    parser.add_argument("--header", type=int, help="its line, or 0 for none")"""

PREDICT_BRANCH = """
    if args.predict:{options}
        print_predictions(args.predict, args.weights{arguments})
        return"""

GATHER_OPTIONS = """
        names = "encoding", "separator", "decimal", "sheet", "header"
        options = {name: getattr(args, name) for name in names}"""

READING = '''\
def data_info():
    """Return the names of the classes or targets, and the fitted preprocessing."""
    return json.loads((HERE / "{info}").read_text(encoding="utf-8"))


def load_reader():
    """Import the module beside this file, which holds the app's own file readers."""
    if str(HERE) not in sys.path:
        sys.path.insert(0, str(HERE))
    return importlib.import_module("{module}")


def read_samples(path{parameters}):
    """Return new samples: their inputs `x`, their own `columns`, and `notes`."""
    reader = load_reader()
    fitted = reader.{reader}.from_json(data_info()["inputs"])
    return fitted.read(Path(path){arguments})'''

PREDICT = '''\
def predict(net, samples):
    """Return a table by column: the samples' columns, and then the predictions."""
    reader, info = load_reader(), data_info()
    with {lib}.no_grad():
        parts = [net.eval()(x) for x in prepare(samples.x).split(256)]
    outputs = {lib}.cat(parts)
{columns}
    return reader.side_by_side(samples.columns, predicted)


def print_predictions(paths, weights=None, **options):
    """Print one CSV table for all the files. Warnings go to standard error."""
    net, tables = Net(), []
    load_weights(net, weights)
    try:
        for path in paths:
            samples = read_samples(path, **options)
            tables.append(predict(net, samples))
            sys.stderr.writelines(f"{{path}}: {{note}}\\n" for note in samples.notes)
    except (load_reader().UserError, ModuleNotFoundError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    load_reader().print_table(tables)'''

CLASSES = """\
    probs = {probabilities}
    predicted = reader.class_columns(info["classes"], probs.numpy())"""

NUMBERS = """\
    predicted = reader.{kind}_columns(info["targets"], {values}.numpy())"""
