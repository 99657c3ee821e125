"""Score models on held-out ratings: the splits, the measures, the baselines and comparisons."""

from mmmf.evaluation.comparison import compare
from mmmf.evaluation.measures import Evaluation
from mmmf.evaluation.protocols import cross_evaluate, evaluate

__all__ = ["Evaluation", "compare", "cross_evaluate", "evaluate"]
