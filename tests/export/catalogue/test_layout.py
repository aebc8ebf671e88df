import random

import pytest

from validator.export.catalogue.layout import BOX_HEIGHT, BOX_WIDTH, Box, fitted, lay_out


def boxes(count):
    return {number: Box(str(number), "", "consumer") for number in range(count)}


@pytest.mark.parametrize("seed", range(20))
def test_boxes_fit_and_never_overlap_even_with_cycles(seed):
    rng = random.Random(seed)
    picture = lay_out(boxes(12), [(rng.randrange(12), rng.randrange(12)) for _ in range(18)], most=10)
    places = [(x, y) for _, x, y in picture.boxes]
    assert (len(places), picture.left_out) == (10, 2)
    assert all(0 <= x <= picture.width - BOX_WIDTH and 0 <= y <= picture.height - BOX_HEIGHT for x, y in places)
    assert all(sum(abs(x - a) < BOX_WIDTH and abs(y - b) < BOX_HEIGHT for a, b in places) == 1 for x, y in places)


def test_a_box_stands_right_of_all_that_feed_it():
    picture = lay_out(boxes(3), [(2, 1), (1, 0), (2, 0)], most=3)
    assert [box.name for box, _, _ in sorted(picture.boxes, key=lambda it: it[1])] == ["2", "1", "0"]


def test_long_and_wide_names_are_cut():
    assert [fitted(text, 6) for text in ("orders", "payments", "订单订单")] == ["orders", "payme…", "订单…"]
