"""The sweeps that impute a table: the factor model, with its residuals set free to correlate."""
