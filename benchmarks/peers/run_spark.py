"""Spark's ALS in local mode: the time and test predictions of each of `given.settings`.

The ratings are cached and the JVM is warm before the clock starts. For Spark at its best,
install a native BLAS (libblas.so.3 and liblapack.so.3; Debian's libopenblas0).
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from exchange import receive, send, timed
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

given = receive()
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = (
    SparkSession.builder.master(f"local[{given.threads}]")
    .config("spark.driver.memory", "10g")
    .config("spark.ui.enabled", "false")
    .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
    .config("spark.shuffle.compress", "false")  # there is no network to spare
    .config("spark.sql.shuffle.partitions", given.threads)
    .getOrCreate()
)
# Without checkpoints, 20 iterations overflow the JVM's stack.
spark.sparkContext.setCheckpointDir(str(Path(sys.argv[1], "checkpoints")))
# Its model has no intercept, so it may do better on ratings less their mean.
mean = float(given.values.mean())
source = Path(sys.argv[1], "ratings.csv")
frame = {"user": given.rows, "item": given.columns, "rating": given.values}
pd.DataFrame(frame).to_csv(source, header=False, index=False)
ratings = spark.read.csv(str(source), "user int, item int, rating float")
ratings = ratings.repartition(given.threads).cache()
ratings.count()


def fit(ratings, regularization, is_centred, iterations):
    als = ALS(
        rank=given.rank,
        regParam=float(regularization),
        maxIter=int(iterations),
        numUserBlocks=given.threads,  # faster on few cores than the default of 10
        numItemBlocks=given.threads,
        seed=0,
    )
    return als.fit(ratings.withColumn("rating", ratings.rating - mean * float(is_centred)))


def factors(table, positions):
    ids, rows = zip(*table.collect(), strict=True)
    return pd.DataFrame(rows, ids, dtype=np.float32).reindex(positions).to_numpy()


def predict(model, is_centred):
    """A user or an item that training lacked gets the mean."""
    U = factors(model.userFactors, given.test_rows)
    V = factors(model.itemFactors, given.test_columns)
    return np.nan_to_num(np.vecdot(U, V) + mean * is_centred, nan=mean)


fit(ratings.limit(1_000_000).repartition(given.threads), 0.1, False, 5)
seconds, predictions = [], []
for setting in given.settings:
    took, model = timed(lambda setting=setting: fit(ratings, *setting), given.runs)
    seconds.append(took)
    predictions.append(predict(model, setting[1]))
send(seconds=seconds, predictions=predictions)
