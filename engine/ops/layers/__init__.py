"""The ops behind `nn.functional`: those of layers and losses, one file for each family."""
