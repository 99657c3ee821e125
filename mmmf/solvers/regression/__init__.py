"""Ordinal regression on given features: one model in `single`, or one for each user in `rows`."""
