"""scikit-learn's conventions for an estimator, without the second that importing it takes."""

import inspect
from copy import deepcopy
from functools import cache, partialmethod
from typing import Any, Self

from mmmf.errors import InputError


class Estimator:
    """A base class whose parameters are the arguments of `__init__`, each kept by its name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Those that define the model count from the next `fit` on."""
        known = self._defaults()
        for name in params.keys() - known:
            raise InputError(
                f"Invalid parameter {name!r}: {type(self).__name__} takes {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in sorted(inspect.signature(cls).parameters.items())}

    def _given(self) -> dict[str, Any]:
        """Return the parameters that are not at their defaults."""
        defaults = self._defaults()
        return {k: v for k, v in self.get_params().items() if repr(v) != repr(defaults[k])}

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({given})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def get_metadata_routing(self) -> Any:
        """Return which keywords scikit-learn's meta-estimators are to pass on to this one.

        As with scikit-learn's own estimators, each keyword is known, and refused until requested.
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in vars(self):
            return deepcopy(self._metadata_request)
        request = MetadataRequest(type(self).__name__)
        for method in "fit", "predict", "score":
            keywords = inspect.signature(getattr(self, method)).parameters.keys() - {"X", "y"}
            for name in sorted(keywords):
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def _request(self, method: str, **aliases: Any) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self

    set_fit_request = partialmethod(_request, "fit")
    set_predict_request = partialmethod(_request, "predict")
    set_score_request = partialmethod(_request, "score")
