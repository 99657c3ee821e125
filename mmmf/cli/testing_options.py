"""The options that say what to test on, shared by evaluate, compare and report."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import mmmf
from mmmf.cli.flags import flag
from mmmf.cli.help import TESTING, option
from mmmf.cli.model_options import ModelOptions
from mmmf.cli.reading_options import ReadingOptions
from mmmf.errors import InputError
from mmmf.model.signature import is_model_file

if TYPE_CHECKING:
    from mmmf.data import Ratings, Scale
    from mmmf.evaluation import Evaluation

RatingsOrModel = Annotated[
    Path,
    typer.Argument(metavar="RATINGS", help="A table of ratings or, with --test, a saved model."),
]


@dataclass(frozen=True)
class TestingOptions:
    """Each field is the keyword of `cross_evaluate` with that name."""

    test: Annotated[
        Path | None,
        option(TESTING, "Test on these ratings, and train on all the others.", metavar="FILE"),
    ] = None
    split: Annotated[
        Literal["holdout", "kfold", "time", "replay", "live", "weak", "strong"] | None,
        option(
            TESTING,
            "What to test on. holdout (the default): a random share. kfold: each fold in turn."
            " time: the latest ratings. replay: those a window at a time, as a live service would"
            " meet them. live: what each user rates next, just after their latest ratings. weak:"
            " one rating of each user. strong: one of each user who joins later.",
        ),
    ] = None
    test_size: Annotated[
        float | None,
        option(
            TESTING, "The share to test on. Default: 0.1; for replay and live, 0.2.", metavar="X"
        ),
    ] = None
    at: Annotated[
        str | None,
        option(
            TESTING,
            "For time, replay and live: test from this date on, as in 2017-01-31.",
            metavar="DATE",
        ),
    ] = None
    windows: Annotated[int | None, option(TESTING, "For replay. Default: 20.", metavar="N")] = None
    folds: Annotated[int | None, option(TESTING, "For kfold. Default: 5.", metavar="N")] = None
    high: Annotated[
        str | None,
        option(TESTING, "The lowest level that counts as liked. Default: 4 of 5.", metavar="LEVEL"),
    ] = None
    top_10: Annotated[
        bool, option(TESTING, "Also score each user's ten recommendations.", "--top-10")
    ] = False

    @property
    def suits_a_questionnaire(self) -> bool:
        """Whether these options ask only for answers to be hidden: not for lists, nor for times."""
        is_random = self.split in (None, "holdout", "kfold", "weak", "strong")
        return is_random and not (self.test or self.top_10 or self.high)

    def keywords(
        self, modelling: ModelOptions, reading: ReadingOptions, scale: "Scale"
    ) -> dict[str, Any]:
        """Return the keywords of `cross_evaluate`, with their files read."""
        return {
            **asdict(self),
            "test": self.test and reading.test_ratings(self.test, scale),
            "random_state": modelling.seed,
            **modelling.fit_options(reading, scale),
        }

    def evaluation(
        self, path: Path, modelling: ModelOptions, reading: ReadingOptions
    ) -> "Evaluation":
        """Fit to the ratings at `path`, or load the model there, and test it."""
        if is_model_file(path):
            return self._of_saved_model(path, modelling, reading)
        modelling.check()
        return self.of_ratings(reading.ratings(path), modelling, reading)

    def of_ratings(
        self, ratings: "Ratings", modelling: ModelOptions, reading: ReadingOptions
    ) -> "Evaluation":
        """Fit to some of these ratings, and test on the others."""
        estimator = modelling.on(ratings.scale).estimator()
        keywords = self.keywords(modelling, reading, ratings.scale)
        return mmmf.cross_evaluate(estimator, ratings, **keywords)

    def _of_saved_model(
        self, path: Path, modelling: ModelOptions, reading: ReadingOptions
    ) -> "Evaluation":
        """Evaluate a saved model on --test. Raise InputError for any split or model option."""
        from mmmf.estimators.state import model_of

        if not self.test or {self.split, self.test_size, self.folds, self.at, self.windows} != {
            None
        }:
            raise InputError(f"{path} is a saved model: it takes --test FILE, and no split.")
        for name in modelling.given.keys() - {"threads"}:
            raise InputError(f"{flag(name)} means nothing for {path}, which is already fitted.")
        model = mmmf.load(path).set_params(n_jobs=modelling.threads)
        test = reading.test_ratings(self.test, model_of(model).scale)
        return mmmf.evaluate(model, test, high=self.high, top_10=self.top_10)
