"""Importing this as `torchvision` puts the engine in its place."""

if __name__ == "torchvision":
    from engine.runner import aliases

    aliases.install()
