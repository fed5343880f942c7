"""A decoder's mask and positions are carried, and its cache is padded only where that changes nothing."""

import numpy as np
import pytest
from graphs import growth, model, plain_ort, values
from numpy.testing import assert_allclose, assert_array_equal

import zerobind as zb

WORDS, WIDTH = 50, 8
NO_PAST = "past_key_values.0.key"


def decoder(positions="position_ids", window=10_000, longest=10_000, mask="int64", counts="int64"):
    """One layer of attention. `positions` may be "new", which counts from the cache's length."""
    return model(
        f"""(int64[B, N] input_ids, float[B, 1, P, 8] "{NO_PAST}",
             {mask}[B, T] attention_mask, {counts}[B, N] position_ids)
        => (float[B, N, 50] logits, float[B, 1, T, 8] "present.0.key")
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 window = {{{window}}}, int64[1] heads = {{1}},
         int64[2] spread = {{1, 2}}, float never = {{-1e30}}, int64[1] origin = {{0}}> {{
            sizes = Shape("{NO_PAST}") old = Gather(sizes, two)
            mask_sizes = Shape(attention_mask) all = Gather(mask_sizes, one)
            new = Range(old, all, one) columns = Range(zero, all, one) rows = Unsqueeze(new, heads)
            end = Unsqueeze(all, origin) tilts = Slice(room, origin, end)
            word = Gather(words, input_ids) place = Gather(places, {positions}) both = Add(word, place)
            key = Unsqueeze(both, heads) "present.0.key" = Concat<axis = 2>("{NO_PAST}", key)
            turned = Transpose<perm = [0, 1, 3, 2]>("present.0.key") raw = MatMul(key, turned) scores = Add(raw, tilts)
            distance = Sub(rows, columns) is_past = GreaterOrEqual(distance, zero) is_near = Less(distance, window)
            flags = Cast<to = 9>(attention_mask) is_real = Unsqueeze(flags, spread)
            in_reach = And(is_past, is_near) seen = And(in_reach, is_real)
            masked = Where(seen, scores, never) shares = Softmax(masked) mixed = MatMul(shares, "present.0.key")
            flat = Squeeze(mixed, heads) logits = MatMul(flat, out)
        }}""",
        words=values(WORDS, WIDTH) / 2,
        places=values(1000, WIDTH, seed=1) / 2,
        out=values(WIDTH, WORDS, seed=2),
        room=np.zeros(longest, np.float32),
    )


def open_session(source, device):
    return zb.Session(source, device, provider_options={"use_tf32": 0} if device == "cuda" else None)


def tokens(rows, length, seed=0):
    return np.random.default_rng(seed).integers(WORDS, size=(rows, length))


def all_at_once(source, ids, mask=None, counts=np.int64):
    mask = np.ones_like(ids) if mask is None else mask
    positions = np.maximum(mask.astype(np.int64).cumsum(1) - 1, 0).astype(counts)
    past = np.zeros((len(ids), 1, 0, WIDTH), np.float32)
    return plain_ort(source, {"input_ids": ids, NO_PAST: past, "attention_mask": mask, "position_ids": positions})


def one_by_one(state, ids):
    return np.concatenate([state(ids[:, i : i + 1]).logits for i in range(ids.shape[1])], 1)


def assert_same(actual, expected):
    assert_allclose(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("bucket", [True, False])
@pytest.mark.parametrize(("mask_type", "counts"), [("int64", "int64"), ("bool", "int32"), ("float", "int64")])
def test_a_step_needs_only_the_new_token(device, bucket, mask_type, counts):
    source, ids = decoder(mask=mask_type, counts=counts), tokens(3, 140)
    mask = (np.arange(140) >= [[0], [2], [4]]).astype(mask_type.replace("float", "float32"))
    logits, cache = all_at_once(source, ids, mask, counts)
    session = open_session(source, device)
    state = session.stateful(bucket=bucket)
    # The last row has no real token in the first part of its prompt.
    state(ids[:, :3], attention_mask=mask[:, :3])
    state(ids[:, 3:5], attention_mask=mask[:, 3:5])
    assert_same(one_by_one(state, ids[:, 5:]), logits[:, 5:])
    assert state.length == 140
    assert_same(state[NO_PAST], cache)
    assert_array_equal(state["attention_mask"], mask)
    assert ("up to 191 tokens" if bucket else "buckets are off") in state.explain()
    assert session.stats()["recordings"] == (3 if bucket and device == "cuda" else 0), session.explain()


@pytest.mark.parametrize(
    ("options", "limit"),
    [({"positions": "new"}, 63), ({"window": 20}, 63), ({"window": 100}, 127), ({"longest": 150}, 191)],
)
def test_a_model_that_padding_would_change_is_not_padded(device, options, limit):
    source, ids = decoder(**options), tokens(1, 150)
    state = open_session(source, device).stateful(bucket=True)
    assert_same(one_by_one(state, ids), all_at_once(source, ids)[0])
    assert f"not padded to {limit} tokens or more" in state.explain()


def test_one_prompts_trial_does_not_vouch_for_another(device):
    source, ids = decoder(window=40), tokens(1, 63)
    session = open_session(source, device)
    # Behind this mask, the window cuts nothing off.
    for mask in (np.arange(63)[None] >= 29).astype(np.int64), np.ones_like(ids):
        state = session.stateful(bucket=True)
        state(ids[:, :30], attention_mask=mask[:, :30])
        assert_same(one_by_one(state, ids[:, 30:]), all_at_once(source, ids, mask)[0][:, 30:])


def test_clones_rows_and_assignments_of_a_padded_cache(device):
    source, ids, other = decoder(), tokens(3, 30), tokens(3, 30, seed=1)
    other[:, :10] = ids[:, :10]
    expected, expected_other = all_at_once(source, ids)[0], all_at_once(source, other)[0]
    state = open_session(source, device).stateful(bucket=True)
    one_by_one(state, ids[:, :10])
    clone = state.clone()
    for at in range(10, 15):
        assert_same(state(ids[:, [at]]).logits, expected[:, [at]])
        assert_same(clone(other[:, [at]]).logits, expected_other[:, [at]])
    rows = [2, 2, 0, 1]
    state.select_rows(rows)
    assert_same(one_by_one(state, ids[rows, 15:20]), expected[rows, 15:20])
    # Several tokens at once, and then back to the twelfth.
    assert_same(state(ids[rows, 20:25]).logits, expected[rows, 20:25])
    state[NO_PAST] = state[NO_PAST][:, :, :12]
    with pytest.raises(zb.InputError, match=r"'attention_mask' has shape \[4, 25\], but its cache needs \[4, 12\]"):
        state(ids[rows, 12:13])
    state["attention_mask"] = state["attention_mask"][:, :12]
    assert_same(one_by_one(state, ids[rows, 12:]), expected[rows, 12:])
    state.reset()
    assert_same(one_by_one(state, ids[:1, :5]), expected[:1, :5])


def test_the_callers_own_masks_and_positions(device):
    source, ids = decoder(), tokens(2, 12)
    mask, positions = np.ones_like(ids), np.arange(100, 112)[None]
    mask[1, 5] = 0
    feed = {"input_ids": ids, NO_PAST: values(2, 1, 0, WIDTH), "attention_mask": mask}
    expected = plain_ort(source, feed | {"position_ids": 99 + mask.cumsum(1)})[0]
    state = open_session(source, device).stateful({"present.0.key": NO_PAST}, bucket=True)
    state(ids[:, :3], position_ids=positions[:, :3])
    for at in range(3, 12):
        assert_same(state(ids[:, [at]], attention_mask=mask[:, : at + 1]).logits, expected[:, [at]])


def test_a_returned_cache_shows_no_padding(device):
    source, ids = decoder(), tokens(1, 6)
    state = open_session(source, device).stateful(returns=["present.0.key"], bucket=True)
    one_by_one(state, ids[:, :5])
    assert_same(state(ids[:, 5:])["present.0.key"], all_at_once(source, ids)[1])


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, "missing input 'input_ids'"),
        ({"input_ids": [[1]]}, r"expected the state's 2 rows, got shape \[1, 1\]"),
        ({"input_ids": tokens(2, 0)}, "at least one token"),
        (
            {"input_ids": [[1], [2]], "attention_mask": np.ones((2, 3), np.int64)},
            r"expected shape \[2, 7\], or \[2, 1\]",
        ),
        ({"input_ids": [[1], [2]], "position_ids": [[1, 2]]}, r"expected shape \[2, 1\]"),
        ({"input_ids": [[1], [2]], "out": values(3)}, "expected a buffer"),
    ],
)
def test_a_failed_step_leaves_a_padded_cache_as_it_was(device, inputs, words):
    source, ids = decoder(), tokens(2, 9)
    state = open_session(source, device).stateful(bucket=True)
    one_by_one(state, ids[:, :6])
    with pytest.raises(zb.InputError, match=words):
        state(**inputs)
    assert_same(one_by_one(state, ids[:, 6:]), all_at_once(source, ids)[0][:, 6:])


def test_only_the_token_crosses_to_the_gpu(gpu_xp):
    session = zb.Session(decoder())
    state = session.stateful()
    for _ in range(6):
        state(gpu_xp.array([[1]]))
    for token, copies in ([[2]], 20), (gpu_xp.array([[2]]), 0):
        moved = growth(session, lambda token=token: [state(token) for _ in range(20)])
        assert [moved[key] for key in ("replays", "host_copies", "host_waits")] == [20, copies, 0]
