"""The facade through which the command line, the worker and the tests drive a project."""
