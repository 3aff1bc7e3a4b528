"""Tables: from a file (`reading`) to typed `columns`, and on to a network's inputs (`source`)."""
