"""The arithmetic behind any one number of a run. Each term links to its own explanation."""
