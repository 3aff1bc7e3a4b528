"""Small widgets and Qt helpers that the rest of the window is built from."""
