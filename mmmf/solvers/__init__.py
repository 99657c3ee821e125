"""Solvers: ratings and a loss in, fitted arrays out."""
