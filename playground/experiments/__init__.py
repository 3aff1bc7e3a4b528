"""Short runs beside the main one: trials of likely fixes, and the learning-rate range test."""
