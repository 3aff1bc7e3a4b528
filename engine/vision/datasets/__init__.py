"""The standard image sets, folders of images, and the base class for sets of your own."""

from engine.vision.datasets import folder
from engine.vision.datasets.cifar import CIFAR10, CIFAR100
from engine.vision.datasets.fakedata import FakeData
from engine.vision.datasets.folder import DatasetFolder, ImageFolder
from engine.vision.datasets.mnist import KMNIST, MNIST, FashionMNIST
from engine.vision.datasets.vision import VisionDataset

__all__ = [
    "CIFAR10", "CIFAR100", "KMNIST", "MNIST", "DatasetFolder", "FakeData", "FashionMNIST",
    "ImageFolder", "VisionDataset", "folder",
]  # fmt: skip
