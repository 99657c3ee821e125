from . import datasets as datasets
from . import report as report
from .data import Ratings as Ratings
from .errors import FitError as FitError
from .errors import InputError as InputError
from .errors import MMMFWarning as MMMFWarning
from .estimators.bayesian import BayesianMMMF as BayesianMMMF
from .estimators.imputer import OrdinalImputer as OrdinalImputer
from .estimators.loading import load as load
from .estimators.mmmf import MMMF as MMMF
from .estimators.regression import OrdinalRegression as OrdinalRegression
from .estimators.regression_per_user import PerUserRegression as PerUserRegression
from .estimators.scores import item_scores as item_scores
from .estimators.scores import user_scores as user_scores
from .evaluation import Evaluation as Evaluation
from .evaluation import compare as compare
from .evaluation import cross_evaluate as cross_evaluate
from .evaluation import evaluate as evaluate
from .evaluation.pooling import pool as pool
from .evaluation.pooling import pool_test as pool_test
from .io import read_ratings as read_ratings

__version__: str
