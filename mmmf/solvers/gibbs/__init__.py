"""The Gibbs sampler for the Bayesian ordinal model."""
