"""Loops over arrays that ops share. They know nothing of tensors or of autograd."""
