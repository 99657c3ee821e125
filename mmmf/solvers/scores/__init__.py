"""Scores of items and profiles of raters, by a Gibbs sampler without factors."""
