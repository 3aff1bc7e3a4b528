"""What a network is: the document, its edits, its layout and its plan. It holds no weights."""
