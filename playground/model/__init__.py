"""What a network is: the layer catalogue, the document, its edits and its plan. No weights."""
