"""Getting data into the window: opening it, previewing it, and giving it a network."""
