"""The table of ratings, its ids, its scale and its sparse index. Nothing here reads a file."""

from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.data.scale import MixedScale, Scale

__all__ = ["Ids", "MixedScale", "Ratings", "Scale"]
