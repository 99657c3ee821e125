"""Fit the synthetic sample, measure the error on hidden ratings, and predict a few more."""

import mmmf

ratings = mmmf.datasets.sample()  # or mmmf.read_ratings("your-ratings.csv")
train, test = ratings.split(test_size=0.1, random_state=0)

model = mmmf.MMMF().fit(train)
print(mmmf.evaluate(model, test), end="\n\n")

pairs = test.to_frame()[["user", "item"]].head()
print(model.predict_frame(pairs, probabilities=True).round(2).to_string(index=False))
