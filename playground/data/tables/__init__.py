"""Tables as data sources: column profiles, inferred roles, the user's edits and storage."""
