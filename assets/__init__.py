"""Bundled data sets, examples and icons, shipped as `playground.assets`."""
