"""Running a plan: the trainer, its history, and probes that look without changing anything."""
