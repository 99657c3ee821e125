"""RecTools' SASRec. The inputs are in order of time, and the first `n_learned` are trained on."""

import time

import numpy as np
import pandas as pd
import torch
from exchange import receive, send
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule

given = receive()
torch.set_num_threads(given.threads)
seed_everything(0)


class Budget(Callback):
    """Stops after the epoch in which the processor time runs out."""

    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop = time.process_time() - start > given.seconds


class FlatLoss(TransformerLightningModule):
    """The same softmax loss over contiguous rows, which takes a third of the time on a CPU."""

    @classmethod
    def _calc_softmax_loss(cls, logits, y, w):
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), y.flatten(), ignore_index=0)


def make_trainer():
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(max_epochs=1000, callbacks=[Budget()], **quiet)


known = pd.DataFrame({"user_id": given.rows, "item_id": given.columns, "weight": 1})
known["datetime"] = pd.to_datetime(np.arange(len(known)), unit="s")
train = known.head(given.n_learned)
length = int(np.clip(1.5 * len(train) / train["user_id"].nunique(), 10, 50))
# SASRec learns only from the end of a history, so a longer one is cut into several.
pieces = train.groupby("user_id").cumcount(ascending=False) // (length + 1)
train = train.assign(user_id=train.groupby(["user_id", pieces]).ngroup())

# Small batches make the most of few epochs.
model = SASRecModel(
    n_factors=64,
    n_heads=2,
    session_max_len=length,
    lr=0.003,
    batch_size=1600 // length,
    get_trainer_func=make_trainer,
    lightning_module_type=FlatLoss,
)
start = time.process_time()
model.fit(Dataset.construct(train))
seconds = time.process_time() - start
lists = model.recommend(
    given.users, Dataset.construct(known), k=10, filter_viewed=True, on_unsupported_targets="ignore"
)
send(
    users=lists["user_id"].to_numpy(int),
    items=lists["item_id"].to_numpy(int),
    seconds=seconds,
    epochs=model.fit_trainer.current_epoch,
    length=length,
)
