"""The sampler that imputes a table: the factor model, but with correlated residuals."""
