"""Ways of looking at a run. None of them changes it, and each gives back only small arrays."""
