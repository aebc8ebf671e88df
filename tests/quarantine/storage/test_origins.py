from hypothesis import given
from hypothesis import strategies as st

from validator.quarantine.storage.origins import PackedRows

# Few byte values, so that a start often also lies across two rows.
PAIRS = st.lists(st.sampled_from([0, 1]), min_size=2, max_size=2).map(bytes)


@given(st.lists(st.tuples(PAIRS, PAIRS)), PAIRS)
def test_it_behaves_as_a_dict(puts, asked):
    rows, model = PackedRows(4), dict(puts)
    for start, rest in puts:
        rows.put(7, start, rest)

    assert rows.first(7, asked) == (asked + model[asked] if asked in model else None)
    assert list(rows.every(7, asked[:1])) == [start + rest for start, rest in model.items() if start[0] == asked[0]]
