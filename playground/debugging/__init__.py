"""Going about in a run: back in time, node by node, and down other branches."""
