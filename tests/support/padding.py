"""Reading what tests/programs/tree/large.c has counted in its padding."""
import struct

MARGIN = 1024


def times_counted(output):
    """How often count_everywhere() ran, if all of the padding agrees on that."""
    profile, = output.profiles
    data = profile.read_bytes()
    version, build_id_bytes, records, _, count = struct.unpack_from("<I4x4Q", data, 8)
    header_words, record_bytes = {8: (11, 48), 9: (14, 64), 10: (16, 64), 11: (19, 72)}[version]
    first = 8 * header_words + build_id_bytes + records * record_bytes
    padding = data[first + 8 * MARGIN:first + 8 * (count - MARGIN)]
    times = min(struct.unpack_from("<3Q", padding))
    period = struct.pack("<3Q", *(times * (1 + (MARGIN + i) % 3) for i in range(3)))
    is_even = padding == (period * (len(padding) // len(period) + 1))[:len(padding)]
    return times if is_even else None
