from typing import TYPE_CHECKING

from mmmf.cli.flags import with_flags
from mmmf.cli.model_options import ModelOptions
from mmmf.cli.on_cluster import Address, evaluate_on
from mmmf.cli.output import Json, Output, note, print_json
from mmmf.cli.reading_options import ReadingOptions
from mmmf.cli.testing_options import RatingsOrModel, TestingOptions
from mmmf.text import printable

if TYPE_CHECKING:
    from mmmf.evaluation import Evaluation


def evaluate(
    ratings: RatingsOrModel,
    testing: TestingOptions,
    modelling: ModelOptions,
    reading: ReadingOptions,
    as_json: Json = False,
    cluster: Address = None,
) -> None:
    """Measure how well hidden ratings are predicted.

    The model's errors stand beside those of simple baselines. MAE and zero-one error score
    the predicted level, and RMSE the expected rating.
    """
    from mmmf.evaluation.wording import as_text

    if cluster is None:
        result = testing.evaluation(ratings, modelling, reading)
    else:
        result = evaluate_on(cluster, ratings, testing, modelling, reading)
    note(_summary(result))
    if as_json:
        print_json(result.to_dict())
    elif Output().is_terminal:
        print("", *map(printable, with_flags(repr(result)).split("\n")), sep="\n")
        return
    else:
        Output().write(result.to_frame().round(6).reset_index())
        if subsets := as_text(result._subsets_table()):
            note(subsets)
    for sentence in result.notes:
        note(sentence)


def _summary(result: "Evaluation") -> str:
    """Return a few sentences on what was tested, and on how long the fit took."""
    from mmmf.data.cells import counted

    text = f"Tested on {counted(result.n_test, 'rating')}"
    if result.n_unknown:
        text += (
            f", {result.n_unknown:,} with a user or item that training lacked"
            f" ({counted(result.n_new_users, 'user')}, {counted(result.n_new_items, 'item')})"
        )
    if result.fit_seconds is not None:
        fits = "The fit, to" if result.n_fits == 1 else f"Each of the {result.n_fits} fits, to"
        size = f"{'at most ' if result.split == 'replay' else ''}{result.n_train:,}"
        text += f". {fits} {size}, took {result.fit_seconds:.1f} s"
    if result._has("coverage_at_10"):
        share, total = result.coverage_at_10, len(result._catalogue)
        text += f". The lists use {round(share * total):,} of the {total:,} items ({share:.1%})"
    return text + "."
