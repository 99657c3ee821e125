"""Lists of recommended items: what is learned for them, and how the best items are found.

`ranking.py` has the formula and `fit.py` learns it. A `Lister` does so when a list is first asked
for, and a `Ranker` serves one request.
"""
