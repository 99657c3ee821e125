"""Ordinal regression on features: one model in `single`, or one for each user in `per_user`."""
