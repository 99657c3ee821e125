from serving import estimator, fitted  # noqa: F401
