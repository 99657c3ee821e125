"""Alternating and joint conjugate gradient, for the factorization under any loss."""
