"""Which jobs are within a guarantee."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport lowest_bit
from gangsched._core.cluster.devices cimport Devices, read_devices
from gangsched._core.cluster.request cimport Request, Role, usable
from gangsched._core.cluster.state cimport WHOLE_DEVICE, State, column
from gangsched._core.cluster.usage cimport Total, least_charge, unit_of
from gangsched._core.scheduler.job_table cimport STOPPING, above, parent_of, standing_entry, team_of
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, sort_entries
from gangsched._core.scheduler.quota.keeping cimport taken_in
from gangsched._core.scheduler.quota.limits cimport committed, outlook_of
from gangsched._core.scheduler.quota.meters cimport (
    Meters, add_amounts, clear_amounts, least_metered, may_stray, metered, most_metered,
)
from gangsched._core.scheduler.quota.teams cimport HOLDING
from gangsched._core.support.arena cimport Arena, Top, extend_to, scratch

ctypedef struct Holder:
    Job* job
    Amounts* counted
    Tier tier


cdef int dominant_meter(const JobTable* table, const Team* team, const Request* request) noexcept nogil:
    """Of those that the request takes and the team is guaranteed, the one that it takes the largest share of; or -1.

    A pool that it may stray from comes last. Apart from that, for whole nodes the GPUs come first.
    """
    cdef const Meters* meters = &table.meters
    cdef double total, share, largest = 0
    cdef int i, rank, highest = 0, dominant = -1
    for i in range(meters.count):
        if team.guarantee[i] > 0 and request.resources >> meters.resource[i] & 1:
            total = table.state.total_capacity[i] if i < meters.first_pool else meters.total[i]
            share = <double>most_metered(meters, request, i, True) / max(total, 1)
            rank = 0 if may_stray(meters, request, i) else 2
            rank += meters.resource[i] == table.gpu and request.whole_nodes > 0
            if share and (rank > highest or (rank == highest and share > largest)):
                dominant, largest, highest = i, share, rank
    return dominant


cdef int count_holder(JobTable* table, Holder* holder, int slot, const Plan* plan) except -1 nogil:
    cdef const Meters* meters = &table.meters
    cdef Job* job = &table.jobs[slot]
    cdef Amounts* counted = <Amounts*>scratch(&table.state.arena, meters.count * sizeof(Total))
    cdef int i
    if job.allocation != NULL or job.claim != NULL:
        plan = &job.allocation.plan if job.allocation != NULL else &job.claim.plan
    for i in range(meters.count):
        if job.request.min_size < job.request.size:
            counted.of[i] = most_metered(meters, job.request, i, True)
        elif plan != NULL:
            counted.of[i] = metered(meters, plan, i)
        else:
            counted.of[i] = least_metered(meters, job.request, i) or min(most_metered(meters, job.request, i, True), 1)
    holder[0] = Holder(job, counted, BORROWING)
    return 0


cdef int list_holders(JobTable* table, const Team* top, int waiting, const Plan* plan, Holder** out) except -1 nogil:
    """By priority and age, with a waiting job among them unless that is -1."""
    cdef Arena* arena = &table.state.arena
    cdef int i, count = 0, capacity = 0, slot = top.first[<int>HOLDING]
    cdef Entry* entries = NULL
    extend_to(arena, &entries, &capacity, 16, sizeof(Entry))
    if waiting >= 0:
        entries[0], count = standing_entry(table, waiting), 1
    while slot >= 0:
        if table.jobs[slot].status != STOPPING:
            extend_to(arena, &entries, &capacity, count + 1, sizeof(Entry))
            entries[count] = standing_entry(table, slot)
            count += 1
        slot = table.jobs[slot].in_team.next
    for i in range(count // 2):  # The list has the newest first, and the sort is quick on what is nearly in order.
        entries[i], entries[count - 1 - i] = entries[count - 1 - i], entries[i]
    entries = sort_entries(arena, entries, count)
    out[0] = <Holder*>scratch(arena, count * sizeof(Holder))
    for i in range(count):
        count_holder(table, &out[0][i], entries[i].job, plan)
    return count


cdef Total counted_so_far(const JobTable* table, const Team* team, int meter) noexcept nogil:
    return team.counted.of[meter] if team.ranking == table.rankings else 0


cdef inline Total left_for(const JobTable* table, const Team* team, const Holder* holder, int meter) noexcept nogil:
    return team.guarantee[meter] - taken_in(table, team, holder.job.team, meter, counted_so_far)


cdef inline bint draws_on(const Meters* meters, const Amounts* charge, int meter) noexcept nogil:
    """A pool's guarantee covers only a job that takes all of that resource there."""
    return charge.of[meter] and charge.of[meter] == charge.of[meters.resource[meter]]


cdef bint fits_wholly(const JobTable* table, const Team* team, const Holder* holder) noexcept nogil:
    cdef bint draws = False
    cdef int i
    for i in range(table.meters.count):
        if team.guarantee[i] >= 0 and holder.counted.of[i]:
            if holder.counted.of[i] > left_for(table, team, holder, i):
                return False
            draws |= draws_on(&table.meters, holder.counted, i)
    return draws


cdef bint fits_partly(const JobTable* table, const Team* team, const Holder* holder) noexcept nogil:
    cdef int i = dominant_meter(table, team, holder.job.request)
    if i < 0 or not draws_on(&table.meters, holder.counted, i):
        return False
    return holder.counted.of[i] <= left_for(table, team, holder, i)


cdef int count_against(JobTable* table, const Holder* holder, const Amounts* charge) except -1 nogil:
    cdef Team* team = team_of(table, holder.job)
    while team != NULL:
        if team.ranking != table.rankings:
            team.counted = <Amounts*>scratch(&table.state.arena, table.meters.count * sizeof(Total))
            clear_amounts(&table.meters, team.counted)
            team.ranking = table.rankings
        add_amounts(&table.meters, team.counted, charge, 1)
        team = parent_of(table, team)
    return 0


cdef int give_tiers(JobTable* table, const Team* top, Holder* holders, int count) except -1 nogil:
    cdef const Team* team
    cdef Holder* holder
    cdef Tier tier
    table.rankings += 1
    for tier in range(2 * top.levels, <int>BORROWING, -1):
        for holder in holders[:count]:
            team = above(table, holder.job.team, (tier + 1) // 2) if holder.tier == BORROWING else NULL
            if team != NULL and team.guaranteed:
                if fits_partly(table, team, holder) if tier % 2 else fits_wholly(table, team, holder):
                    holder.tier = tier
                    count_against(table, holder, holder.counted)
    return 0


cdef int64_t members_covered(const JobTable* table, const Team* team, const Holder* holder) noexcept nogil:
    """By the rest of a team's guarantee, taking them all to cost the same."""
    cdef const Plan* plan = &holder.job.allocation.plan
    cdef int64_t covered = plan.members
    cdef int i, dominant = dominant_meter(table, team, holder.job.request)
    cdef Total charge, left
    for i in range(table.meters.count):
        if team.guarantee[i] >= 0 and (holder.tier % 2 == 0 or i == dominant):
            charge, left = metered(&table.meters, plan, i), left_for(table, team, holder, i) + holder.counted.of[i]
            if charge > max(left, 0):
                covered = min(covered, <int64_t>(left * plan.members // charge))
    return covered


cdef int protect_surplus(JobTable* table, const Holder* holder) except -1 nogil:
    """Finds how many of its members the team that gave it its tier covers, and each team above that."""
    cdef const Meters* meters = &table.meters
    cdef Job* job = holder.job
    cdef const Plan* plan = &job.allocation.plan
    cdef const Team* team = above(table, job.team, (holder.tier + 1) // 2)
    cdef int64_t covered = plan.members
    cdef Amounts more
    cdef Total charge
    cdef int i
    while team != NULL:
        covered, team = min(covered, members_covered(table, team, holder)), parent_of(table, team)
    job.protected = max(covered, job.request.min_size)
    for i in range(meters.count):
        charge = metered(meters, plan, i) * job.protected // plan.members
        charge -= 0 if job.request.divides else charge % unit_of(table.state, meters.resource[i])
        more.of[i] = max(charge - holder.counted.of[i], 0)
    return count_against(table, holder, &more)


cdef int rank_tree(JobTable* table, Team* top) except -1 nogil:
    cdef Top floor = table.state.arena.top
    cdef Holder* holders
    cdef Holder* holder
    cdef Job* job
    cdef int count = list_holders(table, top, -1, NULL, &holders)
    give_tiers(table, top, holders, count)
    for holder in holders[:count]:
        job = holder.job
        job.tier, job.protected = holder.tier, job.request.min_size
        if holder.tier != BORROWING and job.allocation != NULL and job.allocation.plan.members > job.request.min_size:
            protect_surplus(table, holder)
    top.ranked, table.state.arena.top = True, floor
    return 0


cdef int tier_with(JobTable* table, int slot, const Plan* plan) except -1 nogil:
    cdef const Job* job = &table.jobs[slot]
    if job.team < 0 or not table.teams[job.team].covered:
        return BORROWING
    cdef Top floor = table.state.arena.top
    cdef Holder* holders
    cdef int count = list_holders(table, top_of(table, job), slot, plan, &holders)
    give_tiers(table, top_of(table, job), holders, count)
    while holders.job != job:
        holders += 1
    cdef Tier tier = holders.tier
    table.state.arena.top = floor
    return tier


cdef bint has_fixed_tier(const JobTable* table, const Job* job) noexcept nogil:
    cdef const Meters* meters = &table.meters
    cdef const Team* team = team_of(table, job) if job.request.min_size == job.request.size else NULL
    cdef int i
    while team != NULL and team.covered:
        for i in range(meters.count if team.guaranteed else 0):
            if team.guarantee[i] >= 0:
                if least_metered(meters, job.request, i) != most_metered(meters, job.request, i, True):
                    return False
        team = parent_of(table, team)
    return True


cdef inline bint fits_meter(
    const JobTable* table, const Job* job, const Team* team, const Amounts* usage, int meter
) noexcept nogil:
    cdef Total charge = least_charge(table.state, job.request, table.meters.resource[meter])
    return max(charge, 1) <= team.guarantee[meter] - (usage.of[meter] if usage else 0)


cdef bint fits_guarantee(const JobTable* table, const Job* job, const Team* team, const Amounts* usage) noexcept nogil:
    cdef const Meters* meters = &table.meters
    cdef int i, dominant = dominant_meter(table, team, job.request)
    if dominant < 0 or not may_stray(meters, job.request, dominant):
        return dominant >= 0 and fits_meter(table, job, team, usage, dominant)
    for i in range(meters.first_pool, meters.count):  # It has the choice of the pools.
        if meters.resource[i] == meters.resource[dominant] and most_metered(meters, job.request, i, True):
            if fits_meter(table, job, team, usage, i):
                return True
    return False


cdef bint fits_a_guarantee(const JobTable* table, const Job* job) noexcept nogil:
    cdef const Team* team = team_of(table, job)
    while team != NULL:
        if has_guarantee_left(table, team) and fits_guarantee(table, job, team, &team.usage):
            return True
        team = parent_of(table, team)
    return False


cdef bint is_short(const State* state, const Request* request, int resource) noexcept nogil:
    """Whether the nodes that it could use have less of the resource free than it needs."""
    cdef const int64_t* amounts = state.availability.amounts + column(state, resource)
    cdef Total lacking = least_charge(state, request, resource)
    cdef const Role* role
    cdef uint64_t bits
    cdef Devices devices
    cdef uint32_t used
    cdef int word, node
    for word in range(state.words):
        bits = 0
        for role in request.roles[:request.role_count]:
            bits |= usable(state, role.filter)[word]
        bits &= state.availability.idle[word] | state.availability.shared[word]
        while bits:
            node = word * 64 + lowest_bit(bits)
            lacking -= <Total>amounts[node] * unit_of(state, resource)
            if request.divides and state.divisible >> resource & 1:
                read_devices(state, &state.availability, resource, node, &devices)
                for used in devices.used[:devices.count]:
                    lacking -= WHOLE_DEVICE - used if used else 0
            if lacking <= 0:
                return False
            bits &= bits - 1
    return True


cdef int entitlement(JobTable* table, const Job* job, Team* team, Allowance* allowance) except -1 nogil:
    cdef const Meters* meters = &table.meters
    cdef bint partly = False
    cdef Amounts used
    cdef int i
    for i in range(meters.count):
        used.of[i] = taken_in(table, team, job.team, i, committed)
    if outlook_of(table, team).closed or not fits_guarantee(table, job, team, &used):
        return BORROWING
    for i in range(meters.count):
        if team.guarantee[i] < 0:
            continue
        if least_metered(meters, job.request, i) <= max(team.guarantee[i] - used.of[i], 0):
            allowance.left.of[i] = min(allowance.left.of[i], team.guarantee[i] - used.of[i])
            allowance.wanted |= <uint64_t>(team.guarantee[i] > 0) << i
        elif is_short(table.state, job.request, meters.resource[i]):
            return BORROWING
        else:
            partly = True
    if partly:
        allowance.wanted = <uint64_t>1 << dominant_meter(table, team, job.request)
    return 2 * team.depth - partly
