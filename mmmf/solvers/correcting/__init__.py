"""Fit the corrections to a model's chances: for later ratings, and for items nobody chose."""
