"""The panels for stepping, explaining, rewinding and comparing."""
