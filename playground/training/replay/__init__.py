"""A run as a replayable log: checkpoints, rewinding, branches and breakpoints."""
