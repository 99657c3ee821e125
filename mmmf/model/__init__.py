"""Fitted arrays, and all that can be done with them without fitting."""
