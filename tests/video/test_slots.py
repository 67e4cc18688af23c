import os
import resource

import numpy as np
import pytest

from hotpool.video.slots import SLOT_BYTES, SLOT_COUNT, Slots, new_memory


def two_ends():
    with os.fdopen(memory := new_memory(), "rb"):
        return Slots(memory), Slots(memory)


def put(decoder, value):
    ticket = decoder.reserve((2, 3))
    decoder.array(ticket)[...] = value
    return ticket


def test_a_slot_is_kept_while_any_part_of_its_array_is():
    decoder, parent = two_ends()
    row = parent.take(first := put(decoder, 1))[1][::2]
    assert put(decoder, 2).slot != first.slot
    assert row.tolist() == [1, 1]
    del row
    assert put(decoder, 3).slot == first.slot


def test_what_finds_no_room_is_left_to_the_socket():
    decoder, _ = two_ends()
    assert decoder.reserve((SLOT_BYTES + 1,)) is None
    assert [put(decoder, 0).slot for _ in range(SLOT_COUNT)] == [*range(SLOT_COUNT)]
    assert decoder.reserve((1,)) is None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_frees_none_of_its_parents_slots():
    decoder, parent = two_ends()
    held = parent.take(put(decoder, 1))
    if not (child := os.fork()):
        del held
        os._exit(0)
    os.waitpid(child, 0)
    put(decoder, 2)
    np.testing.assert_array_equal(held, np.ones((2, 3)))


def test_a_limit_on_the_size_of_files_leaves_fewer_slots():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * SLOT_BYTES, before[1]))
    try:
        decoder, _ = two_ends()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert put(decoder, 1).slot == 0
    assert decoder.reserve((1,)) is None
