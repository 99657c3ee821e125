"""Each item's score by sureal's z-scores and ITU-T P.910 Annex E, and crowd-kit's Dawid-Skene."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from exchange import receive, send
from sureal.dataset_reader import RawDatasetReader
from sureal.subjective_model import SubjectMLEModelProjectionSolver2, ZscoringMosModel


def by_sureal(model, panel):
    table = panel.pivot(index="task", columns="worker", values="label").to_numpy(float)
    videos = [
        {"content_id": 0, "asset_id": item, "os": list(row), "path": str(item)}
        for item, row in enumerate(table)
    ]
    references = [{"content_id": 0, "content_name": "all", "path": "reference"}]
    dataset = SimpleNamespace(dataset_name="panel", ref_videos=references, dis_videos=videos)
    return model(RawDatasetReader(dataset)).run_modeling()["quality_scores"]


def expected_grades(panel):
    chances = DawidSkene(n_iter=100).fit_predict_proba(panel).sort_index()
    return chances.to_numpy() @ chances.columns.to_numpy(float)


given = receive()
everything = pd.DataFrame({"worker": given.rows, "task": given.columns, "label": given.values})
scores = [
    [
        by_sureal(ZscoringMosModel, panel),
        by_sureal(SubjectMLEModelProjectionSolver2, panel),
        expected_grades(panel),
    ]
    for _, panel in everything.groupby(given.panels)
]
send(scores=np.array(scores, float))
