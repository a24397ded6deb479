"""The nodes that one role gets, under each policy. `room` is members by node."""

from itertools import accumulate

from tests.reference.specs import Scores


def is_exact(gang, policy):
    return len(gang.roles) == 1 and (policy in ("best_fit", "first_fit") or isinstance(policy, Scores))


def choose(tree, role, room, members, policy):
    """Members by node."""
    if policy != "best_fit":
        return by_score(
            tree, role, room, members, (lambda node: -node) if policy == "first_fit" else policy.of
        )
    if role.anywhere:
        return fill(sorted(room, key=lambda node: (room[node], node)), room.get, members)
    return best_fit(tree, role, room, members)


def check(tree, role, room, members, policy):
    """What the other policies promise."""
    if policy == "aligned" and tree.keys and not (role.requests or role.spread or role.segment):
        check_fewest_racks(tree, role, room, members)
        return
    level, enough = lowest_level(tree, role, room, len(members))
    (domain,) = (domain for domain in enough if set(members) <= set(domain))
    if policy == "spread":
        assert enough[domain] == max(enough.values())
        for below in range(max(level, tree.level(role.near)), tree.bottom):
            for nodes in tree.split(room, below):
                check_even(tree, role, room, members, nodes, below + 1)


def check_fewest_racks(tree, role, room, members):
    """A rack is a domain of the finest level."""
    level, counts = tree.bottom - 1, []
    for domain in tree.split(room, tree.level(role.within)):
        racks = sorted(map(len, tree.split(domain, level)), reverse=True)
        counts += [count for count, held in enumerate(accumulate(racks), 1) if held >= len(members)]
    assert len(tree.split(members, level)) == min(counts)


def check_even(tree, role, room, members, nodes, level):
    """No child with room to spare has two members, or two segments, fewer than a sibling."""
    segment_level, segment = tree.segment(role)
    fits = fits_at(tree, role, room, nodes, level)
    parts = {child: sum(map(members.count, child)) for child in fits}
    most = max(parts.values(), default=0) - (segment if level <= segment_level else 1)
    assert all(part >= most or part == fits[child] for child, part in parts.items())


def fill(items, holds, members):
    given = {}
    for item in items:
        if part := min(holds(item), members):
            given[item] = part
            members -= part
    return given


def fits_at(tree, role, room, nodes, level):
    """The members that each domain holds, if any. A domain is a tuple of its nodes."""
    fits = {tuple(domain): tree.holds(role, room, domain, level) for domain in tree.split(nodes, level)}
    return {domain: fit for domain, fit in fits.items() if fit}


def lowest_level(tree, role, room, members):
    """The first level from `near` up at which some domains hold all the members, and those domains."""
    for level in range(max(tree.level(role.near), tree.level(role.within)), -1, -1):
        fits = fits_at(tree, role, room, room, level)
        if enough := {domain: fit for domain, fit in fits.items() if fit >= members}:
            return level, enough
    raise AssertionError("the members do not fit")


def fewest(fits, room, members):
    """The roomiest whole, until one could hold all that remain, and then the smallest that does."""
    order = sorted(fits, key=lambda domain: (-fits[domain], sum(map(room.get, domain))))
    given = {}
    while fits[order[0]] < members:
        domain = order.pop(0)
        given[domain] = fits[domain]
        members -= fits[domain]
    return given | {min((domain for domain in order if fits[domain] >= members), key=fits.get): members}


def best_fit(tree, role, room, members):
    top, enough = lowest_level(tree, role, room, members)
    parts = fewest(enough, room, members)
    for level in range(top, tree.bottom):
        if not any(0 < own <= level for own in (tree.segment(role)[0], tree.level(role.spread))):
            parts = {sum(parts, ()): members}
        parts = {
            child: share
            for nodes, part in parts.items()
            for child, share in fewest(fits_at(tree, role, room, nodes, level + 1), room, part).items()
        }
    return {node: part for (node,), part in parts.items()}


def by_score(tree, role, room, members, score):
    def best(domain, level):
        """The score of its best node that can take a member."""
        if level == tree.bottom:
            return score(domain[0])
        return max(best(child, level + 1) for child in fits_at(tree, role, room, domain, level + 1))

    def share(domain, level, part):
        if level >= tree.level(role.near):
            return fill_nodes(tree, role, room, sorted(domain, key=lambda n: (-score(n), n)), level, part)
        fits = fits_at(tree, role, room, domain, level + 1)
        parts = fill(sorted(fits, key=lambda child: -best(child, level + 1)), fits.get, part)
        return {node: n for child in parts for node, n in share(child, level + 1, parts[child]).items()}

    top, enough = lowest_level(tree, role, room, members)
    return share(max(enough, key=lambda domain: best(domain, top)), top, members)


def fill_nodes(tree, role, room, nodes, level, members):
    """Each node in turn gets the most with which those after it can still complete the part."""
    if not role.segment and not role.spread:
        return fill(nodes, room.get, members)
    choices = {node: range(room[node] + 1) for node in nodes}
    for node in nodes:
        choices[node] = next(
            [n] for n in reversed(choices[node]) if members in tree.totals(role, choices | {node: [n]}, level)
        )
    return {node: n for node, (n,) in choices.items() if n}
