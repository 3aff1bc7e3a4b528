"""Tensors, autograd, layers and optimizers with PyTorch's API."""
