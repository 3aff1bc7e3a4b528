"""The fixed text of a script. `{lib}` is the name of its library."""

HEADER = '''\
"""A network from Network Playground, and the loop that trains it.

{about}

Train it from scratch, or score the weights that were exported with it:

    python {script}
    python {script} --trained --epochs 0{usage}
"""'''

LOADING = '''\
def load_data():
    """Return x_train, y_train, x_test and y_test, ready for the network."""
    with np.load(HERE / "{data}") as data:
        x_train, x_test = prepare(data["x_train"]), prepare(data["x_test"])
{targets}
    return x_train, y_train, x_test, y_test


def prepare(x):
    """Turn an array of inputs, as they are stored, into the network's tensor."""
{prepare}


def load_weights(net):
    """Give the network the weights that it had when it was exported."""
    arrays = load_file(HERE / "{weights}")
    net.load_state_dict({{key: {lib}.from_numpy(x) for key, x in arrays.items()}})


def save_weights(net, path):
    """Network Playground can load this file back."""
    tensors = net.state_dict().items()
    save_file({{key: x.cpu().contiguous().numpy() for key, x in tensors}}, path)'''

SET_UP = '''\
def set_up_training(net):
    """Return the loss, the optimizer and the schedule of its rate, if it has one."""
{constructions}
    return criterion, optimizer, {scheduler}


def train_step(net, criterion, optimizer, scheduler, inputs, targets{share}):
    """Learn from one batch, and return its loss."""
    optimizer.zero_grad()
    outputs = net(inputs)
{step}
    return loss.item()


def batches(order):
    """A lone last sample joins the batch before it, as BatchNorm needs at least two."""
    parts = list(order.split(BATCH_SIZE))
    if len(parts) > 1 and len(parts[-1]) == 1 < BATCH_SIZE:
        parts[-2:] = [{lib}.cat(parts[-2:])]
    return parts'''

TRAIN = '''\
def train(net, training, x, y, device):
    """Go through the samples once, in a random order, and return the mean loss."""
    net.train()
    total = 0.0
    for batch in batches({lib}.randperm(len(x))):
        inputs, targets = x[batch].to(device), y[batch].to(device){vary}
        total += train_step(net, *training, inputs, targets) * len(batch)
    return total / len(x)'''

TRAIN_DISTRIBUTED = '''\
def train(net, training, x, y, device, epoch):
    """Go through the samples once, in a random order, and return the mean loss.

    Every process draws the same batches and takes its own part of each. Gradients are
    averaged over the processes, so each weights its loss by the size of its part.
    """
    net.train()
    total = torch.zeros((), device=device)
    shuffler = torch.Generator().manual_seed(SEED + epoch)
    for batch in batches(torch.randperm(len(x), generator=shuffler)):
        own = batch[RANK::PROCESSES]
        share = PROCESSES * len(own) / len(batch)
        part = own if len(own) else batch  # With no samples, it still has to join in.
        inputs, targets = x[part].to(device), y[part].to(device){vary}
        total += train_step(net, *training, inputs, targets, share) * len(own)
    if PROCESSES > 1:
        distributed.all_reduce(total)
    return total.item() / len(x)'''

EVALUATE = '''\
def evaluate(net, criterion, x, y, device):
    """Return the test scores, in words."""
    net.eval()
    total = 0.0{start}
    with {lib}.no_grad():
        for batch in batches({lib}.arange(len(x))):
            outputs, targets = net(x[batch].to(device)), y[batch].to(device)
{loss}
            total += loss.item() * len(batch){count}
    return f"test loss {{total / len(x):.4g}}{accuracy}"'''

FIT = '''\
def fit(epochs=EPOCHS, device="cpu", trained=False):
    """Return the network after so many epochs."""
    {lib}.manual_seed(SEED)
    x_train, y_train, x_test, y_test = load_data()
    net = Net()
    if trained:
        load_weights(net)
    training = set_up_training(net.to(device))
    print("before training:", evaluate(net, training[0], x_test, y_test, device))
    for epoch in range(1, epochs + 1):
        loss = train(net, training, x_train, y_train, device)
        scores = evaluate(net, training[0], x_test, y_test, device)
        print(f"epoch {{epoch}}: train loss {{loss:.4g}}, {{scores}}")
    return net'''

FIT_DISTRIBUTED = '''\
def fit(epochs=EPOCHS, device="cpu", trained=False):
    """Return the network after so many epochs. Only the first process prints."""
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    torch.manual_seed(SEED)
    x_train, y_train, x_test, y_test = load_data()
    shared = net = Net()
    if trained:
        load_weights(net)
    training = set_up_training(net.to(device))
    if PROCESSES > 1:
        distributed.init_process_group("gloo" if device == "cpu" else "nccl")
        shared = nn.parallel.DistributedDataParallel(net)
        torch.manual_seed(SEED + RANK)  # Each process has its own dropout.
    if RANK == 0:
        print("before training:", evaluate(net, training[0], x_test, y_test, device))
    for epoch in range(1, epochs + 1):
        loss = train(shared, training, x_train, y_train, device, epoch)
        if RANK == 0:
            scores = evaluate(net, training[0], x_test, y_test, device)
            print(f"epoch {{epoch}}: train loss {{loss:.4g}}, {{scores}}")
    if PROCESSES > 1:
        del shared  # If it outlives the group, freeing it can deadlock.
        distributed.destroy_process_group()
    return net'''

MAIN = """\
def main():
    parser = argparse.ArgumentParser(description="Train the network.")
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="how long to train")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--trained", action="store_true", help="use exported weights")
    parser.add_argument("--save", metavar="FILE", help="save the weights at the end"){option}
    args = parser.parse_args(){predict}
    if args.save and not Path(args.save).parent.is_dir():
        parser.error(f"there is no folder for {{args.save}}")
    there = args.save and Path(args.save).resolve()
    if there and there.is_file() and there.suffix != ".safetensors":
        parser.error(f"{{args.save}} exists and is not a .safetensors file")
    net = fit(args.epochs, args.device, args.trained)
    if args.save{first}:
        save_weights(net, args.save)


if __name__ == "__main__":
    main()"""

PREDICT_OPTION = """
    parser.add_argument("--predict", nargs="+", metavar="FILE", help="do only this")"""

PREDICT_BRANCH = """
    if args.predict:
        net = Net()
        load_weights(net)
        for path in args.predict:
            for answer in predict(net, {reader}(path)):
                print(f"{{path}}: {{answer}}")
        return"""

READ_TABLE = '''\
def read_table(path):
    """Turn the rows of a CSV file into inputs. Columns are found by their names."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=about_data()["separator"]))
    return prepare_rows(rows)


def prepare_rows(rows):
    """Turn rows, each a dict of cells by column name, into inputs."""
    columns = about_data()["inputs"]
    rows = [{" ".join(str(name).split()): row[name] for name in row} for row in rows]
    if absent := [c["name"] for c in columns if rows and c["name"] not in rows[0]]:
        raise ValueError(f"The table lacks the columns {absent}.")
    inputs = [[x for c in columns for x in encode(row[c["name"]], c)] for row in rows]
    return prepare(np.array(inputs))


def encode(cell, column):
    """A missing number counts as the mean, and an unseen category as none at all."""
    text = "" if cell is None else str(cell).strip()
    if text.lower() in column["missing"]:
        text = ""
    if column["kind"] == "category":
        with suppress(ValueError):  # 3.0 is the category 3.
            text = f"{float(text.replace(column['decimal'], '.')):.15g}"
        return [text == level for level in column["levels"]]
    try:
        return [(number(text, column) - column["mean"]) / column["std"] if text else 0]
    except ValueError:
        raise ValueError(f"{column['name']}: cannot read {text!r}") from None


def number(text, column):
    """A date counts in days since 1970."""
    if column["kind"] == "number":
        return float(text.replace(column["decimal"], "."))
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        date = datetime.strptime(text, column["format"]).replace(tzinfo=UTC)
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() / 86400'''

READ_IMAGE = '''\
def read_image(path):
    """Turn a picture into an input: upright, on white, and cut to its middle."""
    from PIL import Image, ImageOps

    with Image.open(path) as file:
        file.draft(None, ({draft}, {draft}))
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # It has 16 bits.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    paper = Image.new("RGBA", image.size, "white")
    image = Image.alpha_composite(paper, image.convert("RGBA")).convert("{mode}")
    pixels = np.atleast_3d(np.asarray(ImageOps.fit(image, ({width}, {height}))))
    return prepare(pixels.transpose(2, 0, 1)[None])'''

ABOUT = '''\
def about_data():
    """Return what is known of the data: its names, and the scales fitted to it."""
    return json.loads((HERE / "{about}").read_text(encoding="utf-8"))'''

PREDICT_CLASSES = '''\
def predict(net, x):
    """Return the likeliest class of each input, with its probability."""
    with {lib}.no_grad():
        outputs = net.eval()(x)
    chances = {chances}{both}
    names, (chance, best) = about_data()["classes"], chances.max(dim=-1)
    return [(names[at], chance[row].item()) for row, at in enumerate(best.tolist())]'''

PREDICT_NUMBERS = '''\
def predict(net, x):
    """Return the targets of each input, by name and in their own units."""
    with {lib}.no_grad():
        rows = net.eval()(x).tolist()
    targets = list(enumerate(about_data()["targets"]))
    return [{{t["name"]: y[i] * t["std"] + t["mean"] for i, t in targets}} for y in rows]'''
