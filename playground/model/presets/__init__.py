"""Ready-made blocks and starter networks."""
