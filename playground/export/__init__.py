"""Leaving with a network: a script, its weights and its data, in one folder."""

from playground.export.folder import export_project, occupant, overwrites_script

__all__ = ["export_project", "occupant", "overwrites_script"]
