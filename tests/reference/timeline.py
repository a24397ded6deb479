"""The reservations that one pass gives to blocked jobs, and what they leave for later ones."""

from dataclasses import dataclass, replace
from math import inf

from tests.reference.ledger import Job, after, nodes_in


class UnsettledError(Exception):
    """The rest of the queue's turn depends on a choice that no decision shows."""


@dataclass(eq=False)
class Reservation:
    job: Job
    nodes: set  # All that it could use.
    counted: bool = False  # Whether it reserves a number of them.
    start: float = inf  # It stays infinite where no start can be told.
    end: float = inf


def is_plain(gang):
    return len(gang.roles) == 1 and not gang.within and replace(gang.roles[0], near=None).plain


def compete(a, b):
    """Whether two gangs take any of the same resources."""
    mine, theirs = ({name for role in gang.roles for name, _ in role.requests} for gang in (a, b))
    return not all(role.requests for role in a.roles + b.roles) or not mine.isdisjoint(theirs)


class Timeline:
    def __init__(self, ledger, depth):
        self.ledger, self.depth, self.now = ledger, depth, ledger.now
        self.reservations, self.backfilled = [], set()
        self.fences = []  # (job, nodes): no start can be told for the job, so later ones keep off the nodes.
        self.unsettled = set()  # The nodes where what is free depends on when the host confirms a stop.
        self.guessed = (
            False  # Whether some reservation's time rests on the nodes that a heuristic gave another.
        )

    def end_of(self, job):
        """Beyond a depth of 1, even a job that takes no time has its room at the instant when it is backfilled."""
        return after(self.now, job.ends) if job in self.backfilled and self.depth > 1 else job.ends

    def held_at(self, time):
        """A job that has outrun its estimate is taken to end now."""
        ledger = self.ledger
        ends = dict.fromkeys(ledger.cluster.held, self.now + ledger.default_estimate)
        ends |= {job.name: self.end_of(job) for job in ledger.having("placement")}
        return ledger.cluster.holds({key for key, end in ends.items() if end <= time})

    def is_kept(self, reservation, holds):
        """Whether it has its room at its start, if these are held then."""
        job, start = reservation.job, reservation.start
        if not reservation.counted:
            return self.ledger.fits(job, holds, self.ledger.barred(job, start))
        pool = [each for each in self.reservations if each.counted and each.nodes == reservation.nodes]
        needed = sum(sum(each.job.least) for each in pool if each.start <= start < each.end)
        return needed <= len(reservation.nodes - nodes_in(holds))

    def reserve(self, job, *, awaits_a_stop):
        """Returns whether the job gets a reservation."""
        ledger = self.ledger
        nodes = ledger.cluster.usable(job.gang) - ledger.barred(job, for_good=True)
        rivals = [each for each in self.reservations if each.nodes & nodes]
        if len(rivals) >= self.depth:
            return False
        self.reservations.append(reservation := Reservation(job, nodes))
        if nodes & self.unsettled or (not rivals and awaits_a_stop()):
            self.unsettled |= nodes
        else:
            windows = [each.nodes for each in ledger.windows.values() if each.bars(job, self.now, inf)]
            alike = windows + [each.nodes for each in rivals if each.counted]
            reservation.counted = is_plain(job.gang) and all(nodes <= s or not nodes & s for s in alike)
            reservation.counted &= all(each.nodes == nodes for each in rivals if each.counted)
            timed = [each for each in rivals if each.start < inf]
            self.guessed |= any(not (each.counted and reservation.counted) for each in timed)
            if self.guessed:
                return True
            self.time(reservation, timed)
        if reservation.start == inf:
            self.fence(reservation)
        return True

    def time(self, reservation, rivals):
        """The earliest start that the estimates, the windows and the earlier reservations allow."""
        ledger, job = self.ledger, reservation.job
        ends = [each.end for each in [*rivals, *ledger.windows.values()]]
        ends += [
            self.now + ledger.default_estimate,
            *(self.end_of(each) for each in ledger.having("placement")),
        ]
        for time in sorted({self.now, *(end for end in ends if self.now < end < inf)}):
            reservation.start, reservation.end = time, after(time, time + job.estimate)
            during = [each for each in rivals if time < each.start < reservation.end]
            if not reservation.nodes <= ledger.barred(job, time) and all(
                self.is_kept(each, self.held_at(each.start)) for each in [reservation, *during]
            ):
                return
        reservation.start = reservation.end = inf

    def fence(self, reservation):
        self.fences.append((reservation.job, reservation.nodes - self.ledger.barred(reservation.job)))

    def fenced(self, job):
        """The nodes that it must leave to jobs for which no start can be told."""
        if any(compete(job.gang, other.gang) for other, _ in self.fences):
            return set().union(*(nodes for _, nodes in self.fences))
        return set()

    def at_stake(self, job, end):
        """The reservations that the job might delay if it ran from now until then."""
        end, nodes = after(self.now, end) if self.depth > 1 else end, self.ledger.cluster.usable(job.gang)
        return [each for each in self.reservations if each.start < end and each.nodes & nodes]

    def spares(self, reservations, holds):
        return all(self.is_kept(each, self.held_at(each.start) + holds) for each in reservations)

    def note_claim(self, nodes):
        """Nobody knows when a job with a claim will start, and so when it will end."""
        self.unsettled |= nodes
        for reservation in self.reservations:
            if reservation.nodes & nodes:
                self.unsettled |= reservation.nodes
                self.fence(reservation)

    def needed_for_good(self, reservations, victims):
        """The nodes that they might not spare for a claim: all but those that a victim would still have."""
        needed = set(self.unsettled) if reservations else set()
        for each in reservations:
            time = inf if self.guessed else each.end if self.depth > 1 else each.start
            lasting = [job for job in victims if job.ends > time or (each.start == inf and not self.guessed)]
            whole = [hold for job in lasting for hold in job.holds(job.placement) if not hold.requests]
            needed |= each.nodes - nodes_in(whole)
        return needed

    def spares_claim(self, reservations, holds):
        """Whether those that are timed would be kept if the victims were gone, and the claim never ended."""
        ledger = self.ledger
        for each in reservations:
            if each.start < inf and not each.nodes <= self.unsettled:
                staying = [
                    job for job in ledger.having("placement") if not job.stopping and job.ends > each.start
                ]
                then = [hold for job in staying for hold in job.holds(job.placement)]
                if not self.is_kept(each, then + holds):
                    return False
        return True
