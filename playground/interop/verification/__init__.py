"""Checking an export by running its files and comparing the results with the app's."""
