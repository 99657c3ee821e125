"""Version 2 of the model file, rewritten as version 3. This knows JSON and arrays, and no class.

What changed is the record that ranks items. The old one becomes rankings without neighbours, which
give the same lists.
"""

from typing import Any

import numpy as np

from mmmf.model_file.archive import Arrays

_LEAST_PICK = 1e-6


def upgrade(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Return the model's new JSON. The arrays that it needs are added to `arrays`."""
    [body] = model.values()
    if body.get("recommender") is None:
        return model

    def read(record: dict[str, Any]) -> dict[str, Any]:
        is_array = {
            key for key, node in record.items() if isinstance(node, dict) and "array" in node
        }
        return {k: arrays[node["array"]] if k in is_array else node for k, node in record.items()}

    def written(name: str, **fields: np.ndarray) -> dict[str, Any]:
        arrays.update({f"{name} {key}": array for key, array in fields.items()})
        return {"Ranking": {key: {"array": f"{name} {key}"} for key in fields}}

    old = read(body["recommender"]["ImplicitFactors"])
    P, Q, offsets = old["user_factors"], old["item_factors"], old["item_offsets"]
    if not old["regularization"] > 0:
        raise ValueError("a regularization is not positive")
    is_unrated = np.zeros(len(Q), bool) if old.get("guessed") is None else old["guessed"]
    rated = Q[~is_unrated] if is_unrated.any() else Q
    shared = {
        "factors": Q,
        "gram": rated.T @ rated + old["regularization"] * np.eye(Q.shape[1], dtype=np.float32),
        "counts": offsets / offsets[offsets > 0].min(),  # an offset was a multiple of the count
        "is_unrated": is_unrated,
    }
    scales = np.where(is_unrated, np.float32(old.get("boost", 1)), np.float32(1))
    floors = np.full_like(offsets, _LEAST_PICK)
    rankings = {
        "picks": written(
            "picks",
            tastes=P,
            popularity=scales * offsets,
            popularity_if_new=np.maximum(scales * (Q @ P.mean(axis=0) + offsets), floors),
            scales=scales,
            floors=floors,
            **shared,
        )
    }
    if old.get("next_items") is not None:
        now = read(old["next_items"]["NextItems"])
        weights = read(now.pop("weights")["NextWeights"])["taste"]
        floors = now["popularity"]
        rankings["next"] = written(
            "next", floors=floors, half_life_weights=weights, **now, **shared
        )
    body["recommender"] = {"Rankings": rankings}
    return model
