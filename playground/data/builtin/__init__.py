"""The data sets that come with the app, or that it generates or downloads."""
