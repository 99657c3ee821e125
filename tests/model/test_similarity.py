import numpy as np

from mmmf.model.similarity import most_similar


def test_a_much_rated_item_is_not_likened_to_a_short_row_that_happens_to_point_its_way():
    asked, fluke, sequel = [4, 0], [1.5, 0], [3, 1.5]
    factors = np.array([asked, fluke, sequel] + [[0, 1]] * 20)
    nearest, _ = most_similar(np.vstack([factors, -factors]), 0, 2)
    assert list(nearest) == [2, 1]
