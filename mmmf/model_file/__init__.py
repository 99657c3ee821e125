"""The model file: a zip archive of `model.json` and .npy arrays. See docs/model-file.md."""

import os
from dataclasses import replace
from io import BytesIO
from typing import IO, Any, NamedTuple

import mmmf
from mmmf.data.weights import usual_weight
from mmmf.errors import InputError
from mmmf.io.atomic import atomic
from mmmf.io.formats.files import download
from mmmf.model.arrays import padded
from mmmf.model.fitted import Model
from mmmf.model.signature import starts_as_model
from mmmf.model_file import version_1, version_2
from mmmf.model_file.archive import Arrays, read_archive, write_archive
from mmmf.model_file.schema import FORMAT, VERSION
from mmmf.model_file.values import decode, encode
from mmmf.places import Address, locate


class Saved(NamedTuple):
    """What a model file holds."""

    estimator: str
    parameters: dict[str, Any]
    history: list[dict[str, float]]
    model: Model


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """Write a model file, replacing any earlier file at `path` only once it is complete."""
    with atomic(path) as draft, draft.open("wb") as file:
        dump(saved, file)


def read(path: str | os.PathLike[str]) -> Saved:
    """Read the model file at a path or an address."""
    place = locate(path)
    with BytesIO(download(place)) if isinstance(place, Address) else place.open("rb") as file:
        if not (file.seekable() and starts_as_model(file)):
            raise InputError(f"{place} is not a model file: make one with `mmmf fit`.")
        return load(file, str(place))


def dump(saved: Saved, file: IO[bytes]) -> None:
    """Write a model to an open file, in the present version of the format."""
    arrays: Arrays = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": mmmf.__version__}
    parts = saved._replace(model=_as_stored(saved.model))._asdict()
    header |= {key: encode(value, arrays) for key, value in parts.items()}
    write_archive(file, header, arrays)


def load(file: IO[bytes], name: str) -> Saved:
    """Read and check an open model file of any version so far. Errors call it `name`."""
    try:
        header, arrays = read_archive(file)
        if header["format"] != FORMAT:
            raise ValueError("its header names another format")
        if header["version"] <= VERSION:
            return _contents(header, arrays)
    except MemoryError:
        raise
    except Exception as error:  # zipfile, json, numpy and pandas each fail in their own ways
        raise InputError(f"The model file {name} is damaged: {error}") from error
    raise InputError(
        f"{name} is in model format {header['version']}, from a newer mmmf "
        f"({header.get('written_by')}). This one reads up to format {VERSION}: upgrade mmmf."
    )


def _as_stored(model: Model) -> Model:
    """Return the model in the form that files keep.

    Its ratings are in order of user, so that they can be served in place, and each projection has a
    row for every id.
    """
    user_side, item_side = (
        replace(side, projection=padded(side.projection, len(others) + 1))
        for side, others in zip(model.sides, (model.items, model.users), strict=True)
    )
    ratings = None if model.ratings is None else model.training("Saving")
    return replace(model.with_sides(user_side, item_side), ratings=ratings)


def _contents(header: dict[str, Any], arrays: Arrays) -> Saved:
    """Upgrade a file's header and arrays to the present version, then decode and check them."""
    if header["version"] == 1:
        header["model"] = version_1.upgrade(header["model"], arrays)
    if header["version"] <= 2:
        header["model"] = version_2.upgrade(header["model"], arrays)
    saved = Saved(*(decode(header[key], arrays) for key in Saved._fields))
    if not all(map(isinstance, saved, (str, dict, list, Model))):
        raise ValueError("its header does not describe a model")
    if not all(isinstance(n, int | float) for step in saved.history for n in step.values()):
        raise ValueError("its history is not numbers")
    saved.model.check()
    if header["version"] < 3 and (ratings := saved.model.ratings) is not None:
        return saved._replace(
            model=replace(saved.model, usual_weight=usual_weight(ratings.weights))
        )
    return saved
