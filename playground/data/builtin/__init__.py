"""The data sets that ship with the app, or that it generates or downloads."""
