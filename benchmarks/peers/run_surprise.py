import pandas as pd
from exchange import receive, trace
from surprise import SVD, Dataset, Reader

given = receive()
frame = pd.DataFrame({"user": given.rows, "item": given.columns, "rating": given.values})
reader = Reader(rating_scale=(given.values.min(), given.values.max()))
train = Dataset.load_from_df(frame, reader).build_full_trainset()
pairs = list(zip(given.test_rows.tolist(), given.test_columns.tolist(), strict=True))

trace(
    given,
    lambda epochs: SVD(100, epochs, lr_all=0.01, reg_all=0.06, random_state=0).fit(train),
    lambda model: [model.predict(*pair).est for pair in pairs],
)
