"""Importing this as `torch` puts the engine in its place."""

if __name__ == "torch":
    from engine.runner import aliases

    aliases.install()
