"""The layers and their base classes, under the paths by which programs import them from PyTorch.

PyTorch divides its layers among files differently. So each of its file names here stands for this
one namespace, which has them all.
"""

import sys

from engine import nn
from engine.nn.batchnorm import _BatchNorm as _BatchNorm
from engine.nn.batchnorm import _InstanceNorm as _InstanceNorm
from engine.nn.batchnorm import _NormBase as _NormBase
from engine.nn.cells import RNNCellBase as RNNCellBase
from engine.nn.convolution import _ConvNd as _ConvNd
from engine.nn.convolution import _ConvTransposeNd as _ConvTransposeNd
from engine.nn.dropout import _DropoutNd as _DropoutNd
from engine.nn.hooks import register_module_forward_hook as register_module_forward_hook
from engine.nn.hooks import register_module_forward_pre_hook as register_module_forward_pre_hook
from engine.nn.hooks import register_module_full_backward_hook as register_module_full_backward_hook
from engine.nn.hooks import (
    register_module_full_backward_pre_hook as register_module_full_backward_pre_hook,
)
from engine.nn.lazy import LazyModuleMixin as LazyModuleMixin
from engine.nn.loss import _Loss as _Loss
from engine.nn.loss import _WeightedLoss as _WeightedLoss
from engine.nn.modules import utils as utils
from engine.nn.recurrent import RNNBase as RNNBase

_FILES = """activation batchnorm channelshuffle container conv distance dropout flatten fold
instancenorm lazy linear loss module normalization padding pixelshuffle pooling rnn sparse
transformer upsampling"""

globals().update({name: layer for name, layer in vars(nn).items() if isinstance(layer, type)})
for _file in _FILES.split():
    globals()[_file] = sys.modules[f"{__name__}.{_file}"] = sys.modules[__name__]
