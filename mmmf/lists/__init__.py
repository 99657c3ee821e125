"""Lists of recommended items: what is learned for them, and how the best items are found.

`orders.py` has the table from each value of `by=` to its fit, its fold-in and its search. A
`Lister` learns what an order needs when it is first asked, and a `Ranker` serves one request.
"""
