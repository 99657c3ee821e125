"""The table of ratings, its ids and its scale, and the readers that make one."""

from mmmf.ratings.ids import Ids
from mmmf.ratings.reading import Pairs, as_ratings, read_pairs, read_ratings
from mmmf.ratings.scale import Scale
from mmmf.ratings.table import Ratings

__all__ = ["Ids", "Pairs", "Ratings", "Scale", "as_ratings", "read_pairs", "read_ratings"]
