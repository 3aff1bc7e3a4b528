"""The Neurons page, which draws and edits a small dense network."""
