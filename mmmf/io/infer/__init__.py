"""From cells to meaning: which column is which, and what scale the ratings are on."""
