"""Estimators in the style of scikit-learn: parameters in, a fitted model out."""
