"""The manual, the tour, the example gallery and the About box."""
