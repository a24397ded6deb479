"""Shares of one GPU. A request for a share is a Fraction, and a member that has one is a Seat."""

from collections import Counter
from fractions import Fraction


class Seat(int):
    """A member's node, which also says which device the member has."""

    def __new__(cls, node, device=None):
        seat = super().__new__(cls, node)
        seat.device = device
        return seat

    def __repr__(self):
        return f"{int(self)}.{self.device}"


def seated(members):
    """In a form that tells the devices apart."""
    return [(int(member), getattr(member, "device", None)) for member in members]


def unseated(pairs):
    return [node if device is None else Seat(node, device) for node, device in pairs]


def share_of(requests):
    return next((amount for _, amount in requests if isinstance(amount, Fraction)), None)


class Gpus:
    """One node's GPUs. Whole ones are taken without saying which."""

    def __init__(self, count):
        self.count, self.whole, self.used = count, 0, Counter()

    @property
    def wholly_free(self):
        return self.count - self.whole - len(self.used)

    def free(self):
        """What a share could have of each device. The lowest unused ones stand for those that are wholly free."""
        unused = [device for device in range(self.count) if device not in self.used]
        return {d: 1 - used for d, used in self.used.items()} | dict.fromkeys(
            unused[: max(self.wholly_free, 0)], 1
        )

    def room(self, share):
        return sum(max(free, 0) // share for free in self.free().values())

    def seat(self, share, device=None):
        """By default it goes to the lowest of the fullest devices that hold it. Returns the device."""
        if device is None:
            fitting = [(free, device) for device, free in self.free().items() if free >= share]
            device = min(fitting, default=(0, self.count))[1]
        self.used[device] += share
        return device

    @property
    def sound(self):
        return self.wholly_free >= 0 and all(d < self.count and used <= 1 for d, used in self.used.items())
