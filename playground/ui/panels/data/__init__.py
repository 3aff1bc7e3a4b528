"""The window's data widgets: opening data, previewing it, and choosing a network for it."""
