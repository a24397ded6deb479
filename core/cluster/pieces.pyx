"""The pieces and needs of a plan, as numpy sees them."""

import numpy as np

ROLES = 1024  # A piece's "role" is its role, plus so many times its device.
PIECE = np.dtype([("bits", "u8"), ("word", "u2"), ("role", "u2"), ("each", "i4")])
NEED = np.dtype([("role", "i4"), ("resource", "i4"), ("amount", "i8")])


def unpack_pieces(pieces):
    """For each node of each piece: the node, and the piece's position."""
    bits = np.ascontiguousarray(pieces["bits"], "<u8").view(np.uint8)
    which, bit = np.divmod(np.flatnonzero(np.unpackbits(bits, bitorder="little")), 64)
    return pieces["word"][which].astype(np.int64) * 64 + bit, which
