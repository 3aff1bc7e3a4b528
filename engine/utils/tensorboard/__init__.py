"""Logs that TensorBoard opens. Writing them needs neither TensorBoard nor protobuf."""

from engine.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
