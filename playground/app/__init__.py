"""The window's state and commands. It has no Qt, so it is tested without a window or a worker."""
