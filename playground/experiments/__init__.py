"""Work beside the open run: sweeps, fixes, the learning-rate range test and the loss landscape."""
