"""Fit corrections to a model's probabilities: for drift in time, and for selection bias."""
