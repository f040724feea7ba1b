"""Splits a 64-bit .profraw file of version 9 or 11, for comparing files without LLVM's tools."""
import io
import struct

START = ["magic", "version", "id_bytes", "records", "padding_before", "counters", "padding_after",
         "bitmap_bytes", "bitmap_padding"]
NAMES = ["name_bytes", "counters_at", "bitmaps_at", "names_at"]
HEADERS = {9: [*START, *NAMES, "last_kind"],
           11: [*START, "uniform", "uniform_padding", "uniform_at", *NAMES, "vtables",
                "vtable_name_bytes", "last_kind"]}
RECORD_BYTES = {9: 64, 11: 72}
COUNT_FROM_END = 16  # of a record: where its number of counters is
VTABLE_BYTES = 24
SINGLE_BYTE = 1 << 60


def padded(size):
    return size + -size % 8


def take(file, layout):
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


class RawProfile:
    """All that a reader of the file can see. A site's values are sorted, as their order is free."""

    def __init__(self, path):
        content = path.read_bytes()
        file, version = io.BytesIO(content), content[8]
        self.header = header = dict(zip(HEADERS[version], take(file, f"{len(HEADERS[version])}Q")))
        # No reader uses the address of the names, or that of bitmaps which are not there.
        del header["names_at"]
        if not header["bitmap_bytes"]:
            del header["bitmaps_at"]
        self.sections = [file.read(padded(size)) for size in (
            header["id_bytes"], header["records"] * RECORD_BYTES[version],
            header["counters"] * (1 if header["version"] & SINGLE_BYTE else 8),
            header["bitmap_bytes"], header["name_bytes"], header.get("vtables", 0) * VTABLE_BYTES,
            header.get("vtable_name_bytes", 0))]
        # Linking with profkeep's runtime pads the counters to a whole page.
        if header["version"] & SINGLE_BYTE:
            records, size = self.sections[1], RECORD_BYTES[version]
            owned = sum(struct.unpack_from("I", records, end - COUNT_FROM_END)[0]
                        for end in range(size, len(records) + 1, size))
            self.sections[2] = self.sections[2][:owned]
        self.sites = []
        while file.tell() < len(content):
            self.read_sites_of_function(file)

    def read_sites_of_function(self, file):
        _, kinds = take(file, "II")
        for _ in range(kinds):
            kind, sites = take(file, "II")
            for length in file.read(padded(sites))[:sites]:
                pairs = [take(file, "QQ") for _ in range(length)]
                # For a call into a library, which has a high address, profkeep writes 1.
                self.sites.append((kind, sorted((value if value < 1 << 32 else 1, count)
                                                for value, count in pairs)))
