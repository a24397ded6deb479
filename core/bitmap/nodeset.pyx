"""NodeSet: a frozenset of node indices, held as a bitmap."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport (
    AND, ANDNOT, MAX_NODES, OR, SPARE_INDICES, XOR, Op, Piece, has_bit, kernels, lowest_bit, set_bit, words_for,
)
from gangsched._core.support.memory cimport data_of, zeroed

import operator
import re
from collections.abc import Set
from numbers import Real

import numpy as np

NODE_LIMIT = MAX_NODES
cdef object RANGE = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")


cdef NodeSet blank(int words):
    cdef NodeSet nodes = NodeSet.__new__(NodeSet, ())
    if words > nodes.words:
        widen(nodes, words)
    return nodes


cdef int widen(NodeSet nodes, int words) except -1:
    cdef uint64_t* bits = <uint64_t*>zeroed(words * sizeof(uint64_t))
    free(nodes.bits)
    nodes.bits, nodes.words = bits, words
    return 0


cdef NodeSet sealed(NodeSet nodes):
    cdef int last = nodes.words - 1
    while last > 0 and nodes.bits[last] == 0:
        last -= 1
    nodes.words = words_for(last * 64 + 1)
    nodes.size = kernels.count(nodes.bits, nodes.bits, nodes.words)
    return nodes


cdef NodeSet nodeset_of_bits(const uint64_t* bits, int words):
    cdef NodeSet nodes = blank(words)
    memcpy(nodes.bits, bits, words * sizeof(uint64_t))
    return sealed(nodes)


cdef NodeSet nodeset_of_pieces(const Piece* pieces, Py_ssize_t count):
    cdef Py_ssize_t i
    cdef int last = 0
    for i in range(count):
        last = max(last, pieces[i].word)
    cdef NodeSet nodes = blank(words_for(last * 64 + 1))
    for i in range(count):
        nodes.bits[pieces[i].word] |= pieces[i].bits
    return sealed(nodes)


cdef void copy_bits(NodeSet nodes, uint64_t* out, int words) noexcept:
    memset(out, 0, words * sizeof(uint64_t))
    memcpy(out, nodes.bits, min(words, nodes.words) * sizeof(uint64_t))


cdef check_range(low, high):
    if low < 0 or high >= MAX_NODES:
        raise ValueError(f"node index {low if low < 0 else high} is not between 0 and {MAX_NODES - 1}")


cdef parse(str text):
    spans = []
    for part in text.split(",") if text.strip() else ():
        match = RANGE.fullmatch(part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{part!r:.60} is not a node index or a rising range, as in '0-63,128'")
        spans.append((int(match[1]), int(match[2] or match[1])))
    size = max([last for _, last in spans], default=0) + 1
    check_range(0, size - 1)
    mask = np.zeros(size, bool)
    done = 0  # Ranges may overlap, and each node is set once.
    for first, last in sorted(spans):
        mask[max(first, done):last + 1] = True
        done = max(done, last + 1)
    return np.flatnonzero(mask)


cdef as_indices(nodes):
    if isinstance(nodes, str):
        return parse(nodes)
    if isinstance(nodes, range) and nodes:
        check_range(min(nodes[0], nodes[-1]), max(nodes[0], nodes[-1]))
        return np.arange(nodes[0], nodes[-1] + (1 if nodes.step > 0 else -1), nodes.step, dtype=np.int64)
    if isinstance(nodes, np.ndarray) and nodes.dtype.kind in "iu" and nodes.ndim == 1:
        indices = np.array(nodes, subok=False)
        if len(indices):
            check_range(int(indices.min()), int(indices.max()))
        return indices.astype(np.int64, copy=False)
    indices = []
    for node in nodes:
        if isinstance(node, (bool, np.bool_)):
            raise TypeError(f"a node index must be an integer, not {node!r}; NodeSet.from_mask takes a mask")
        try:
            indices.append(operator.index(node))
        except TypeError:
            raise TypeError(f"a node index must be an integer, not {node!r}") from None
    if indices:
        check_range(min(indices), max(indices))
    return np.array(indices, np.int64)


cdef NodeSet as_nodeset(nodes):
    return nodes if isinstance(nodes, NodeSet) else NodeSet(nodes)


cdef NodeSet combined(Op op, NodeSet a, NodeSet b):
    cdef NodeSet result = blank(min(a.words, b.words) if op == AND else max(a.words, b.words))
    copy_bits(a, result.bits, result.words)
    kernels.combine(op, result.bits, result.bits, b.bits, min(result.words, b.words))
    return sealed(result)


cdef operate(Op op, a, b):
    if isinstance(a, Set) and isinstance(b, Set):
        return combined(op, as_nodeset(a), as_nodeset(b))
    return NotImplemented


cdef NodeSet fold(Op op, NodeSet result, tuple others):
    for other in others:
        result = combined(op, result, as_nodeset(other))
    return result


cdef int overlap(NodeSet a, NodeSet b) noexcept:
    return kernels.count(a.bits, b.bits, min(a.words, b.words))


@cython.final
cdef class NodeSet:
    """An immutable set of node indices, stored as a bitmap.

    It has the operators of a `frozenset`, iterates in rising order, and prints as ranges. Its methods take any
    iterable of indices, or text.

    Args:
        nodes: Node indices, or text such as "0-63,128". A range in text includes both of its ends.

    Raises:
        TypeError: An index is not an integer.
        ValueError: The text is malformed, or an index is negative or above 4,194,303.

    Examples:
        >>> nodes = gs.NodeSet("0-3,8")
        >>> len(nodes), 8 in nodes
        (5, True)
        >>> nodes - {1}
        NodeSet('0,2-3,8')
    """

    def __cinit__(self, nodes=()):
        cdef const int64_t* index
        cdef Py_ssize_t i, count
        if type(nodes) is tuple and not nodes:
            widen(self, words_for(0))
            return
        indices = as_indices(nodes)
        count = len(indices)
        index = <const int64_t*>data_of(indices, sizeof(int64_t), count)
        widen(self, words_for(indices.max(initial=0) + 1))
        with nogil:
            for i in range(count):
                set_bit(self.bits, index[i])
        sealed(self)

    def __dealloc__(self):
        free(self.bits)

    @staticmethod
    def from_mask(mask):
        """Makes a set from a boolean array.

        Args:
            mask: A one-dimensional boolean array, with an entry for each node.

        Returns:
            The indices at which the mask is true.

        Raises:
            TypeError: The mask is not boolean, or not one-dimensional.

        Examples:
            >>> gs.NodeSet.from_mask([True, False, True])
            NodeSet('0,2')
        """
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.ndim != 1:
            raise TypeError(f"mask must be a one-dimensional bool array, not {mask.dtype} of shape {mask.shape}")
        return NodeSet(np.flatnonzero(mask))

    def to_array(self):
        """Lists the nodes as an array.

        Returns:
            A new array of the indices, in rising order.

        Examples:
            >>> gs.NodeSet("0-2,8").to_array()
            array([0, 1, 2, 8])
        """
        out = np.empty(self.size + SPARE_INDICES, np.int32)
        kernels.indices(self.bits, self.words, <int32_t*>data_of(out, sizeof(int32_t), self.size))
        return out[:self.size].astype(np.int64)

    def to_mask(self, length):
        """Marks the nodes in a boolean array.

        Args:
            length: The length of the array, such as the size of the cluster.

        Returns:
            A new array that is true at the set's indices.

        Raises:
            ValueError: The set holds an index that is not below `length`.

        Examples:
            >>> gs.NodeSet("0,2").to_mask(3)
            array([ True, False,  True])
        """
        indices = self.to_array()
        if self.size and indices[self.size - 1] >= length:
            raise ValueError(f"length is {length}, but the set holds node {indices[self.size - 1]}")
        mask = np.zeros(length, bool)
        mask[indices] = True
        return mask

    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a NodeSet cannot become an array without a copy")
        return self.to_array() if dtype is None else self.to_array().astype(dtype)

    def __len__(self):
        return self.size

    def __iter__(self):
        cdef int word
        cdef uint64_t bits
        for word in range(self.words):
            bits = self.bits[word]
            while bits:
                yield word * 64 + lowest_bit(bits)
                bits &= bits - 1

    def __contains__(self, node):
        if not isinstance(node, (int, Real)) or not 0 <= node < self.words * 64 or node != int(node):
            return False
        cdef int64_t index = int(node)  # Its comparisons need not agree with this.
        return 0 <= index < self.words * 64 and has_bit(self.bits, index)

    def __and__(self, other):
        return operate(AND, self, other)

    def __rand__(self, other):
        return operate(AND, other, self)

    def __or__(self, other):
        return operate(OR, self, other)

    def __ror__(self, other):
        return operate(OR, other, self)

    def __xor__(self, other):
        return operate(XOR, self, other)

    def __rxor__(self, other):
        return operate(XOR, other, self)

    def __sub__(self, other):
        return operate(ANDNOT, self, other)

    def __rsub__(self, other):
        return operate(ANDNOT, other, self)

    def __eq__(self, other):
        if not isinstance(other, NodeSet):
            return Set.__eq__(self, other)
        cdef NodeSet that = other
        return self.words == that.words and memcmp(self.bits, that.bits, self.words * sizeof(uint64_t)) == 0

    def __le__(self, other):
        return overlap(self, other) == self.size if isinstance(other, NodeSet) else Set.__le__(self, other)

    def __ge__(self, other):
        return other <= self if isinstance(other, NodeSet) else Set.__ge__(self, other)

    def __lt__(self, other):
        return self.size < len(other) and self <= other if isinstance(other, Set) else NotImplemented

    def __gt__(self, other):
        return self.size > len(other) and self >= other if isinstance(other, Set) else NotImplemented

    def __hash__(self):
        return hash(frozenset(self))  # It equals that frozenset, so it must hash as it does.

    def union(self, *others):
        """Combines this set with others.

        Args:
            *others: Sets of nodes.

        Returns:
            The nodes that are in any of the sets.

        Examples:
            >>> gs.NodeSet("0-3").union([8])
            NodeSet('0-3,8')
        """
        return fold(OR, self, others)

    def intersection(self, *others):
        """Finds the nodes that this set shares with others.

        Args:
            *others: Sets of nodes.

        Returns:
            The nodes that are in all of the sets.

        Examples:
            >>> gs.NodeSet("0-3").intersection("2-9")
            NodeSet('2-3')
        """
        return fold(AND, self, others)

    def difference(self, *others):
        """Leaves out the nodes of other sets.

        Args:
            *others: Sets of nodes.

        Returns:
            The nodes of this set that are in none of the others.

        Examples:
            >>> gs.NodeSet("0-3").difference([0])
            NodeSet('1-3')
        """
        return fold(ANDNOT, self, others)

    def symmetric_difference(self, other):
        """Finds the nodes by which two sets differ.

        Args:
            other: A set of nodes.

        Returns:
            The nodes that are in exactly one of the two sets.

        Examples:
            >>> gs.NodeSet("0-3").symmetric_difference("2-5")
            NodeSet('0-1,4-5')
        """
        return combined(XOR, self, as_nodeset(other))

    def isdisjoint(self, other):
        """Tests whether two sets share no node.

        Args:
            other: A set of nodes.

        Returns:
            True if no node is in both.

        Examples:
            >>> gs.NodeSet("0-3").isdisjoint([8])
            True
        """
        return overlap(self, as_nodeset(other)) == 0

    def issubset(self, other):
        """Tests whether another set contains this one.

        Args:
            other: A set of nodes.

        Returns:
            True if every node of this set is in `other`.

        Examples:
            >>> gs.NodeSet("0-3").issubset(range(8))
            True
        """
        return self <= as_nodeset(other)

    def issuperset(self, other):
        """Tests whether this set contains another.

        Args:
            other: A set of nodes.

        Returns:
            True if every node of `other` is in this set.

        Examples:
            >>> gs.NodeSet("0-3").issuperset([1, 2])
            True
        """
        return self >= as_nodeset(other)

    def copy(self):
        """Exists so that a NodeSet can stand in for a `frozenset`.

        Returns:
            The set itself, since it cannot change.

        Examples:
            >>> gs.NodeSet("0-3").copy()
            NodeSet('0-3')
        """
        return self

    def __str__(self):
        cdef list ranges = []
        cdef uint64_t edges, carried = 0
        cdef int word, node, first = -1
        for word in range(self.words + 1):
            edges = self.bits[word] if word < self.words else 0
            edges, carried = edges ^ (edges << 1 | carried), edges >> 63
            while edges:
                node, edges = 64 * word + lowest_bit(edges), edges & (edges - 1)
                if first >= 0:
                    ranges.append(f"{first}" if first == node - 1 else f"{first}-{node - 1}")
                first = node if first < 0 else -1
        return ",".join(ranges)

    def __repr__(self):
        return f"NodeSet({str(self)!r})"

    def __reduce__(self):
        return NodeSet, (str(self),)


Set.register(NodeSet)
