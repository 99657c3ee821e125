"""Upgrade a model file from version 1 to version 2. This works on its JSON and arrays alone."""

from typing import Any

import numpy as np

from mmmf.model.arrays import padded
from mmmf.model_file.archive import Arrays

_TAGS = {
    "Beliefs": "Marginals",
    "Moods": "TemporalBias",
    "Picks": "ImplicitFactors",
    "Side": "SideFeatures",
    "Strengths": "Regularization",
    "Trend": "PriorMean",
}
_KEYS = {
    "PointModel": {
        "picks": "recommender",
        "strengths": "regularization",
        "user_trend": "user_prior_mean",
        "item_trend": "item_prior_mean",
    },
    "Posterior": {"picks": "recommender", "moods": "temporal_bias"},
    "Strengths": {"regularization": "factors", "trends": "prior_means"},
}


def upgrade(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Return a version 1 model's JSON as version 2 has it, and change its `arrays` to match."""
    model = _renamed(model)
    [(tag, body)] = model.items()
    body["timeless"] = True
    for role, other in ("user", "item"), ("item", "user"):
        prior = _body(body[f"{role}_prior_mean" if tag == "PointModel" else role])
        side = _body(prior["side"])
        # A projection had no rows for the ids that came after the fit.
        others, name = _body(body[f"{other}s"]), _body(side["projection"])
        n_others = len(arrays[others["array"]] if "array" in others else others["objects"])
        arrays[name] = padded(arrays[name], n_others + 1)
        if tag == "PointModel":  # it had no last row, for an unseen user or item
            guess = arrays[_body(side["guess"])]
            features = np.concatenate([np.eye(1, len(guess), dtype=np.float32)[0], guess[0]])
            for part in "factor", "offset":
                unseen = features @ arrays[_body(prior[f"{part}_weights"])]
                _append(arrays, body[f"{role}_{part}s"], unseen)
    if tag == "PointModel":
        _append(arrays, body["cuts"], arrays[_body(body.pop("shared_cuts"))])
    else:
        prior = {key: body.pop(key) for key in ("gap_mean", "gap_covariance", "shares")}
        body["thresholds"] = {"UserThresholds": {"values": body["thresholds"], **prior}}
    return model


def _renamed(node: Any) -> Any:
    """Give a node's tags and keys, and those of all within it, the names of version 2."""
    if not isinstance(node, dict) or not isinstance(body := _body(node), dict):
        return node
    [tag] = node
    if tag == "Ids":
        return node
    keys = _KEYS.get(tag, {})
    return {_TAGS.get(tag, tag): {keys.get(key, key): _renamed(v) for key, v in body.items()}}


def _body(node: dict[str, Any]) -> Any:
    """Return the contents of a JSON node of the form {tag: contents}."""
    [body] = node.values()
    return body


def _append(arrays: Arrays, node: dict[str, str], row: np.ndarray) -> None:
    """Append a row to the array that the JSON node {"array": name} refers to."""
    arrays[node["array"]] = np.concatenate([arrays[node["array"]], row[None]])
