"""Loading a generated script into this process, on the engine or on PyTorch."""

import re
import warnings

from playground.export.script import generate


def load_script(trainer, library):
    """The script's namespace, and its network with the trainer's weights."""
    source = re.sub(r"(import|from) engine", rf"\1 {library.__name__}", generate(trainer.plan))
    script = {"__file__": "model.py", "__name__": "model"}
    exec(source, script)
    with warnings.catch_warnings(action="ignore"):
        net = script["Net"]()
    net.load_state_dict({name: library.tensor(x) for name, x in trainer.weights().items()})
    return script, net


def constructions(script, net, trainer):
    """What `main` makes after the network: the loss, the optimizer and perhaps the scheduler."""
    body = generate(trainer.plan).partition("load_weights(net)\n    criterion")[2]
    scope = script | {"net": net}
    exec("if True:\n    criterion" + body.partition("\n\n")[0], scope)
    return [scope[name] for name in ("criterion", "optimizer", "scheduler") if name in scope]
