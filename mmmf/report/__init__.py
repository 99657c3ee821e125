"""Plots of an evaluation, and one HTML page that explains them. Needs `mmmf[plots]`."""

try:
    from mmmf.report.page import figures, save
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"A report needs {error.name}: pip install 'mmmf[plots]'", name=error.name
    ) from error

__all__ = ["figures", "save"]
