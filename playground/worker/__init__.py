"""The child process that trains, and the messages that the window exchanges with it."""
