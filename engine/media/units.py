"""The units that make up a packet of H.264, HEVC or AV1, and which of them hold only the picture.

Cameras and drones write their position, date and name into the other units. A function here raises ValueError for
bytes that do not divide into units.
"""

from collections.abc import Iterator

PICTURE_UNITS = {
    "h264": {1, 2, 3, 4, 5, 7, 8, 10, 11},  # slices, parameter sets, and ends of sequences
    "hevc": {*range(10), *range(16, 22), 32, 33, 34, 36, 37},  # the same
    "av1": {1, 2, 3, 4, 6},  # the sequence's header, delimiters, and frames or their parts
}
CODECS_WITHOUT_NOTES = ("vp8", "vp9")
Bytes = bytes | memoryview


def length_bytes(codec: str, extradata: bytes | None) -> int | None:
    """How many bytes give the length of each NAL unit. None if the packets are not laid out that way."""
    at = {"h264": 4, "hevc": 21}.get(codec)
    if at is None or not extradata or len(extradata) <= at or extradata[0] != 1:
        return None
    return (extradata[at] & 3) + 1


def nal_units(data: Bytes, prefix: int) -> Iterator[Bytes]:
    """Each with the `prefix` bytes that give its length."""
    at = 0
    while at < len(data):
        unit = _nal_unit_at(data, at, prefix)
        at += len(unit)
        if len(unit) > prefix:
            yield unit


def clean_packet(codec: str, extradata: bytes | None, data: bytes) -> bytes:
    if codec in CODECS_WITHOUT_NOTES:
        return data
    if codec == "av1":
        return _clean_obus(data)
    prefix = length_bytes(codec, extradata)
    if prefix is None:
        raise ValueError(f"the units of this {codec} stream are not known")
    return b"".join(unit for unit in nal_units(data, prefix) if _is_picture(codec, unit[prefix]))


def clean_extradata(codec: str, extradata: bytes | None) -> bytes | None:
    """The stream's header, built again from its fixed fields and its parameter sets."""
    if codec in CODECS_WITHOUT_NOTES:
        return None
    if codec == "av1" and extradata:
        return extradata[:4] + _clean_obus(extradata[4:])
    if extradata is None or length_bytes(codec, extradata) is None:
        raise ValueError(f"the header of this {codec} stream is not known")
    try:
        return _clean_avc_header(extradata) if codec == "h264" else _clean_hevc_header(extradata)
    except IndexError:
        raise ValueError("the header is cut short") from None


def _clean_avc_header(header: bytes) -> bytes:
    sequences, at = _parameter_sets("h264", header, 6, header[5] & 31)
    pictures, _ = _parameter_sets("h264", header, at + 1, header[at])
    return b"".join([header[:5], bytes([0xE0 | len(sequences)]), *sequences, bytes([len(pictures)]), *pictures])


def _clean_hevc_header(header: bytes) -> bytes:
    arrays, at = [], 23
    for _ in range(header[22]):
        kind = header[at : at + 1]
        units, at = _parameter_sets("hevc", header, at + 3, int.from_bytes(header[at + 1 : at + 3]))
        if units:
            arrays.append(b"".join([kind, len(units).to_bytes(2), *units]))
    return b"".join([header[:22], bytes([len(arrays)]), *arrays])


def _parameter_sets(codec: str, header: bytes, at: int, count: int) -> tuple[list[Bytes], int]:
    """Those among the `count` units from `at`, and where these end."""
    kept = []
    for _ in range(count):
        unit = _nal_unit_at(header, at, 2)
        at += len(unit)
        if _is_picture(codec, unit[2]):
            kept.append(unit)
    return kept, at


def _nal_unit_at(data: Bytes, at: int, prefix: int) -> Bytes:
    end = at + prefix + int.from_bytes(data[at : at + prefix])
    if end > len(data):
        raise ValueError("a unit is longer than its packet")
    return data[at:end]


def _is_picture(codec: str, first_byte: int) -> bool:
    return (first_byte & 31 if codec == "h264" else first_byte >> 1 & 63) in PICTURE_UNITS[codec]


def _clean_obus(data: bytes) -> bytes:
    kept, at = [], 0
    while at < len(data):
        kind, has_extension, has_size = data[at] >> 3 & 15, data[at] >> 2 & 1, data[at] >> 1 & 1
        end = _end_of_sized(data, at + 1 + has_extension) if has_size else len(data)
        if kind in PICTURE_UNITS["av1"]:
            kept.append(data[at:end])
        at = end
    return b"".join(kept)


def _end_of_sized(data: bytes, at: int) -> int:
    """The size at `at` has seven bits in each byte, lowest first, and the top bit says that another byte follows."""
    size = 0
    for count, byte in enumerate(data[at : at + 8], 1):
        size |= (byte & 127) << 7 * (count - 1)
        if byte < 128 and at + count + size <= len(data):
            return at + count + size
    raise ValueError("a unit is longer than its packet")
