"""Topology. Level 0 is the whole cluster and the last is the node. A domain is named by its lowest node."""

from collections import Counter


class Tree:
    def __init__(self, keys):
        self.keys = tuple(keys)
        self.bottom = len(self.keys) + 1
        self.paths = {}
        self.labelled = {}  # node -> how many of the keys it has before one is missing
        self.lowest = {}
        self.labels = {}  # of removed nodes too, since those still name their domains

    def add(self, index, labels):
        self.labels[index] = labels
        values = [*(labels.get(key) for key in self.keys), None]
        known = self.labelled[index] = values.index(None)
        named = [self.lowest.setdefault(tuple(values[:level]), index) for level in range(known + 1)]
        self.paths[index] = (*named, *[index] * (self.bottom - known))

    def relabel(self, index, labels):
        self.lowest = {}
        for node, its in (self.labels | {index: labels}).items():
            self.add(node, its)

    def level(self, name):
        return [None, *self.keys, "node"].index(name)

    def segment(self, role):
        """The level and the size. Any number of members is a multiple of 1."""
        return (self.level(role.segment[0]), role.segment[1]) if role.segment else (0, 1)

    def has(self, index, name):
        return name == "node" or self.level(name) <= self.labelled[index]

    def split(self, nodes, level):
        """The nodes of each domain, lowest domain first."""
        domains = {}
        for node in nodes:
            domains.setdefault(self.paths[node][level], []).append(node)
        return [domains[name] for name in sorted(domains)]

    def in_order(self, counts):
        """`counts` may be the members themselves."""
        return sorted(Counter(counts).elements() if isinstance(counts, dict) else counts, key=self.paths.get)

    def permits(self, role, level, members):
        """Whether one domain of the level may hold so many of the role's members."""
        segment_level, segment = self.segment(role)
        crowded = role.spread and level == self.level(role.spread) and members > 1
        return not crowded and not (level == segment_level and members % segment)

    def obeys(self, role, members):
        return len(self.split(members, self.level(role.within))) == 1 and all(
            self.permits(role, level, len(domain))
            for level in range(self.bottom + 1)
            for domain in self.split(members, level)
        )

    def totals(self, role, choices, level=0):
        """Every number of members that a domain may hold, given what each of its nodes may."""
        if level == self.bottom:
            (sums,) = choices.values()
        else:
            sums = {0}
            for child in self.split(choices, level + 1):
                more = self.totals(role, {node: choices[node] for node in child}, level + 1)
                sums = {a + b for a in sums for b in more}
        return {total for total in sums if self.permits(role, level, total)}

    def holds(self, role, room, nodes, level):
        """The most members that the nodes of one domain of the level can hold."""
        if not role.segment and not role.spread:
            return sum(room[node] for node in nodes)
        most = max(self.totals(role, {node: range(room[node] + 1) for node in nodes}, level))
        return min(most, 1) if 0 < self.level(role.spread) < level else most

    def most(self, role, room):
        """The most members that can be placed, up to the role's size."""
        level = self.level(role.within)
        most = max((self.holds(role, room, nodes, level) for nodes in self.split(room, level)), default=0)
        return min(role.size, most - most % self.segment(role)[1])
