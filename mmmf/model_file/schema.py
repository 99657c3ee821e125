"""The records that a model file may hold, and their keys. docs/model-file.md says what they mean.

The names here are the format. A class may be renamed freely, and a field by giving its key
a new value in `fields`. Any other change to a released version needs a new one, with an upgrade.
"""

from dataclasses import dataclass, field

from mmmf.data.events import Events
from mmmf.data.scale import MixedScale
from mmmf.lists.neighbours import Neighbours
from mmmf.lists.ranking import Ranking, Rankings
from mmmf.losses.ordistic import Ordistic
from mmmf.losses.squared import Squared
from mmmf.losses.thresholds import AllThreshold, ImmediateThreshold
from mmmf.model.corrections import Drift, Selection, Tilt
from mmmf.model.frame_axes import FrameAxes
from mmmf.model.point import Link, PointModel, PriorMean, Regularization
from mmmf.model.posterior import Marginals, Posterior
from mmmf.model.posterior_thresholds import ItemThresholds, UserThresholds
from mmmf.model.side_features import SideFeatures
from mmmf.model.table_encoding import (
    CategoryEncoding,
    NumberEncoding,
    TableEncoding,
    VectorEncoding,
)
from mmmf.model.temporal_bias import TemporalBias

FORMAT = "mmmf model"
VERSION = 3


@dataclass(frozen=True)
class Record:
    """A dataclass and its keys. Where a file lacks a key, the field must have a default."""

    cls: type
    keys: str
    fields: dict[str, str] = field(default_factory=dict)  # where they are not named as their keys

    @property
    def field_of(self) -> dict[str, str]:
        return {key: self.fields.get(key, key) for key in self.keys.split()}


_MODEL = """
    users items scale ratings events left_out usual_weight
    recommender timeless
    drift selection
    axes
"""
_POINT_MODEL = """
    loss rank user_factors item_factors user_offsets item_offsets cuts link by_interval
    regularization user_prior_mean item_prior_mean
"""
_POSTERIOR = """
    user item thresholds convergence
    temporal_bias
"""
_RANKING = """
    tastes factors gram popularity popularity_if_new scales floors counts is_unrated
    now neighbours coefficients half_life_weights
"""

RECORDS = {
    "MixedScale": Record(MixedScale, "labels items kinds own_scales"),
    "Events": Record(Events, "rows columns times"),
    "FrameAxes": Record(FrameAxes, "users items dtypes"),
    "SideFeatures": Record(
        SideFeatures, "described table projection centre guess doubt encoding cold_start"
    ),
    "TableEncoding": Record(TableEncoding, "columns kept centre"),
    "NumberEncoding": Record(NumberEncoding, "names knots ranks edges"),
    "CategoryEncoding": Record(CategoryEncoding, "names categories"),
    "VectorEncoding": Record(VectorEncoding, "names length used axes mean"),
    # What MMMF fits.
    "PointModel": Record(PointModel, _MODEL + _POINT_MODEL),
    "AllThreshold": Record(AllThreshold, "penalty"),
    "ImmediateThreshold": Record(ImmediateThreshold, "penalty"),
    "Ordistic": Record(Ordistic, "learn_priors"),
    "Squared": Record(Squared, ""),
    "Link": Record(Link, "sharpness floor"),
    "Regularization": Record(Regularization, "factors count_power offsets pull prior_means"),
    "PriorMean": Record(PriorMean, "side factor_weights offset_weights mean_count"),
    # What BayesianMMMF fits.
    "Posterior": Record(Posterior, _MODEL + _POSTERIOR),
    "Marginals": Record(Marginals, "means variances noise side weights precisions shrinkage"),
    "UserThresholds": Record(UserThresholds, "values gap_mean gap_covariance shares"),
    "ItemThresholds": Record(
        ItemThresholds, "values gap_mean gap_covariance gaps centres styles usage"
    ),
    # How ratings move with time.
    "TemporalBias": Record(
        TemporalBias, "spans times means usual amplitudes variance variance_left forgets"
    ),
    # What corrects the chances.
    "Drift": Record(Drift, "end new_user new_item known_item trends"),
    "Selection": Record(Selection, "tilt popularity"),
    "Tilt": Record(Tilt, "positions levels slopes"),
    # What ranks items.
    "Rankings": Record(Rankings, "next picks"),
    "Ranking": Record(Ranking, _RANKING),
    "Neighbours": Record(Neighbours, "starts columns values people"),
}
