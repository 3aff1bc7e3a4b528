"""From users' files to a network's inputs, and from its outputs to a table of predictions.

An export carries this code as one module (see `export/bundling.py`), so that its script reads a
file just as the app does. Hence three rules. Of the app, a module here imports only its siblings,
`errors` and `schema`. It imports names from them, never a module. No two define the same name.
"""
