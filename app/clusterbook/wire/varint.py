"""Protobuf's base-128 integers and field framing, for which the library has no public functions."""

VARINT, FIXED64, LENGTH, FIXED32 = 0, 1, 2, 5


def encode(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def decode(data: bytes, start: int = 0) -> tuple[int, int]:
    """The number at `start`, and where the data goes on."""
    if start < len(data) and data[start] < 0x80:
        return data[start], start + 1
    number = 0
    for place, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, start + place + 1
    raise ValueError("the varint does not end")


def next_field(data: bytes, start: int) -> tuple[int, int, int]:
    """The tag of the field at `start`, and where its content begins and ends."""
    tag, content = decode(data, start)
    wire_type = tag & 7
    if wire_type == LENGTH:
        length, content = decode(data, content)
        return tag, content, content + length
    if wire_type == VARINT:
        return tag, content, decode(data, content)[1]
    if wire_type in (FIXED64, FIXED32):
        return tag, content, content + (8 if wire_type == FIXED64 else 4)
    raise ValueError("proto3 has no such wire type")
