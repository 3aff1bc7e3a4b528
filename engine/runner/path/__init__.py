"""A folder for `sys.path`. A process that `multiprocessing` spawns inherits only that list."""
