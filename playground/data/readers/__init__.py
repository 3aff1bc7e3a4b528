"""Read users' files as a network's inputs, and write its outputs as a table of predictions.

An export includes this code as a single module (see the exporter's `bundling.py`), so that its
script reads files exactly as the app does. That imposes three rules. Within the app, a module here
imports only its siblings, `errors` and `schema`. It imports names from them, never a module. No two
modules define the same top-level name.
"""
