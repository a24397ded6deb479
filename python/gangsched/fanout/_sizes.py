"""The size of a watch event."""

from dataclasses import dataclass, fields

from gangsched import _checks

# Measured on Kubernetes 1.34.3, for Endpoints and then EndpointSlices: the bytes of an object with and
# without managedFields, those of an endpoint less its names, and the length of names from which a
# protobuf length prefix takes a second byte.
_MEASURED = {
    "protobuf": ((535, 292, 63, 67), (908, 469, 69, 61)),
    "json": ((822, 487, 121, None), (1330, 799, 193, None)),
}
ENCODINGS = tuple(_MEASURED)
# The length of the measured service's name, and how often each kind of object holds it. A slice has it in
# its name, its generateName, a label and its owner.
_SERVICE_BYTES, _SERVICE_COPIES = 13, (1, 4)


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The size of a watch event: a base, plus a number of bytes for each endpoint in the object.

    `Sizes.measured` gives the sizes of a real cluster. Each argument is also an attribute.

    Args:
        endpoints_base: The bytes of an Endpoints object with no endpoints.
        endpoints_each: The bytes that each endpoint adds to it.
        slice_base: The bytes of an EndpointSlice with no endpoints.
        slice_each: The bytes that each endpoint adds to it.

    Raises:
        TypeError: A size is not an integer.
        ValueError: A size is negative or above 2**31 - 1.

    Examples:
        KEP-752, the proposal for EndpointSlices, assumes 20,000 endpoints of 100 bytes and 5,000 watchers:

        >>> sizes = gs.fanout.Sizes(endpoints_base=0, endpoints_each=100, slice_base=0, slice_each=100)
        >>> costs = gs.fanout.node_change(20_000, "unready", watchers=5000, sizes=sizes)
        >>> costs["endpoints"].bytes, costs["slices"].bytes
        (10000000000, 50000000)
    """

    endpoints_base: int
    endpoints_each: int
    slice_base: int
    slice_each: int

    def __post_init__(self) -> None:
        for field in fields(self):
            size = _checks.integer(field.name, getattr(self, field.name), 0, 2**31 - 1)
            object.__setattr__(self, field.name, size)

    @classmethod
    def measured(
        cls,
        encoding: str = "protobuf",
        *,
        name_bytes: int = 57,
        service_bytes: int = _SERVICE_BYTES,
        managed_fields: bool = True,
    ) -> "Sizes":
        """Returns the sizes that were measured on Kubernetes 1.34.3, adjusted for the length of your names.

        Zones, hints, extra ports, and HTTP and TLS framing are not counted.

        Args:
            encoding: `"protobuf"` or `"json"`.
            name_bytes: The total length of an endpoint's IP address, node name, pod name and namespace.
            service_bytes: The length of the service's name.
            managed_fields: Whether the objects carry their `managedFields`.

        Returns:
            The sizes, to pass as `sizes=`.

        Raises:
            TypeError: A length is not an integer, or `managed_fields` is not a bool.
            ValueError: The encoding is unknown, or a length is negative or above 10,000.

        Examples:
            >>> gs.fanout.Sizes.measured("json")
            Sizes(endpoints_base=822, endpoints_each=178, slice_base=1330, slice_each=250)
        """
        _checks.choice("encoding", encoding, ENCODINGS)
        name_bytes = _checks.integer("name_bytes", name_bytes, 0, 10_000)
        longer = _checks.integer("service_bytes", service_bytes, 0, 10_000) - _SERVICE_BYTES
        if not isinstance(managed_fields, bool):
            raise TypeError(f"managed_fields must be True or False, not {managed_fields!r}")
        whole, sliced = (
            (base if managed_fields else bare, each + name_bytes + (step is not None and name_bytes >= step))
            for base, bare, each, step in _MEASURED[encoding]
        )
        return cls(
            endpoints_base=whole[0] + _SERVICE_COPIES[0] * longer,
            endpoints_each=whole[1],
            slice_base=sliced[0] + _SERVICE_COPIES[1] * longer,
            slice_each=sliced[1],
        )
