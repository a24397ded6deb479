"""Which of a team's jobs are within its guarantee."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport lowest_bit
from gangsched._core.cluster.devices cimport Devices, read_devices
from gangsched._core.cluster.request cimport Role, usable
from gangsched._core.cluster.state cimport WHOLE_DEVICE, State, column
from gangsched._core.cluster.usage cimport Total, charge_of, least_charge, most_charge, unit_of
from gangsched._core.scheduler.job_table cimport STOPPING, standing_entry
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, sort_entries
from gangsched._core.scheduler.quota.limits cimport Outlook, outlook_of
from gangsched._core.scheduler.quota.teams cimport HOLDING, clear_amounts
from gangsched._core.support.arena cimport Arena, Top, extend_to, scratch

ctypedef struct Holder:
    Job* job
    Amounts* counted
    Tier tier


cdef int dominant_resource(const JobTable* table, const Team* team, const Request* request) noexcept nogil:
    cdef const State* state = table.state
    cdef double share, largest = 0
    cdef int i, dominant = -1
    for i in range(state.resources):
        if team.guarantee[i] > 0 and request.resources >> i & 1:
            share = <double>most_charge(state, request, i, True) / max(state.total_capacity[i], 1)
            if share and i == table.gpu and request.whole_nodes:
                return i
            if share > largest:
                dominant, largest = i, share
    return dominant


cdef int count_holder(JobTable* table, Holder* holder, int slot, const Plan* plan) except -1 nogil:
    cdef State* state = table.state
    cdef Job* job = &table.jobs[slot]
    cdef Amounts* counted = <Amounts*>scratch(&state.arena, state.resources * sizeof(Total))
    cdef int i
    if job.allocation != NULL or job.claim != NULL:
        plan = &job.allocation.plan if job.allocation != NULL else &job.claim.plan
    for i in range(state.resources):
        if job.request.min_size < job.request.size:
            counted.of[i] = most_charge(state, job.request, i, True)
        elif plan != NULL:
            counted.of[i] = charge_of(state, plan, i)
        else:
            counted.of[i] = least_charge(state, job.request, i) or min(most_charge(state, job.request, i, True), 1)
    holder[0] = Holder(job, counted, BORROWING)
    return 0


cdef int list_holders(JobTable* table, const Team* team, int waiting, const Plan* plan, Holder** out) except -1 nogil:
    """By priority and age, with a waiting job among them unless that is -1."""
    cdef Arena* arena = &table.state.arena
    cdef int i, count = 0, capacity = 0, slot = team.first[<int>HOLDING]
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


cdef bint fits_wholly(const State* state, const Team* team, const Amounts* used, const Amounts* charge) noexcept nogil:
    cdef bint draws = False
    cdef int i
    for i in range(state.resources):
        if team.guarantee[i] >= 0 and charge.of[i]:
            if used.of[i] + charge.of[i] > team.guarantee[i]:
                return False
            draws = True
    return draws


cdef bint fits_partly(
    const JobTable* table, const Team* team, const Amounts* used, const Holder* holder
) noexcept nogil:
    cdef int i = dominant_resource(table, team, holder.job.request)
    return i >= 0 and holder.counted.of[i] and used.of[i] + holder.counted.of[i] <= team.guarantee[i]


cdef void give_tiers(const JobTable* table, const Team* team, Holder* holders, int count, Amounts* used) noexcept nogil:
    cdef Holder* holder
    cdef int i, tier
    clear_amounts(table.state, used)
    for tier in range(<int>GUARANTEED, <int>BORROWING, -1):
        for holder in holders[:count]:
            if holder.tier == BORROWING and (
                fits_wholly(table.state, team, used, holder.counted) if tier == GUARANTEED
                else fits_partly(table, team, used, holder)
            ):
                holder.tier = <Tier>tier
                for i in range(table.state.resources):
                    used.of[i] += holder.counted.of[i]


cdef int64_t protect_surplus(
    const JobTable* table, const Team* team, const Holder* holder, Amounts* used
) noexcept nogil:
    """How many of its members the rest of the guarantee covers, taking them all to cost the same."""
    cdef const State* state = table.state
    cdef const Plan* plan = &holder.job.allocation.plan
    cdef int64_t covered = plan.members
    cdef int i, dominant = dominant_resource(table, team, holder.job.request)
    cdef Total charge, left
    for i in range(state.resources):
        charge, left = charge_of(state, plan, i), team.guarantee[i] - used.of[i] + holder.counted.of[i]
        if team.guarantee[i] >= 0 and charge > max(left, 0) and (holder.tier == GUARANTEED or i == dominant):
            covered = min(covered, <int64_t>(left * plan.members // charge))
    covered = max(covered, holder.job.request.min_size)
    for i in range(state.resources):
        charge = charge_of(state, plan, i) * covered // plan.members
        used.of[i] += max(
            charge - (0 if holder.job.request.divides else charge % unit_of(state, i)) - holder.counted.of[i], 0
        )
    return covered


cdef int rank_team(JobTable* table, Team* team) except -1 nogil:
    cdef Top top = table.state.arena.top
    cdef Holder* holders
    cdef Holder* holder
    cdef Job* job
    cdef Amounts used
    cdef int count = list_holders(table, team, -1, NULL, &holders)
    give_tiers(table, team, holders, count, &used)
    for holder in holders[:count]:
        job = holder.job
        job.tier, job.protected = holder.tier, job.request.min_size
        if holder.tier != BORROWING and job.allocation != NULL and job.allocation.plan.members > job.request.min_size:
            job.protected = protect_surplus(table, team, holder, &used)
    team.ranked, table.state.arena.top = True, top
    return 0


cdef int tier_with(JobTable* table, int slot, const Plan* plan) except -1 nogil:
    cdef const Team* team = team_of(table, &table.jobs[slot])
    if team == NULL or not team.guaranteed:
        return BORROWING
    cdef Top top = table.state.arena.top
    cdef Holder* holders
    cdef Amounts used
    cdef int count = list_holders(table, team, slot, plan, &holders)
    give_tiers(table, team, holders, count, &used)
    while holders.job != &table.jobs[slot]:
        holders += 1
    cdef Tier tier = holders.tier
    table.state.arena.top = top
    return tier


cdef bint has_fixed_tier(const JobTable* table, const Job* job) noexcept nogil:
    cdef const Team* team = team_of(table, job)
    cdef int i
    if team == NULL or not team.guaranteed or job.request.min_size < job.request.size:
        return True
    for i in range(table.state.resources):
        if team.guarantee[i] >= 0:
            if least_charge(table.state, job.request, i) != most_charge(table.state, job.request, i, True):
                return False
    return True


cdef bint fits_guarantee(const JobTable* table, const Job* job, const Amounts* usage) noexcept nogil:
    cdef const Team* team = team_of(table, job)
    cdef int i = dominant_resource(table, team, job.request)
    if i < 0:
        return False
    return max(least_charge(table.state, job.request, i), 1) <= team.guarantee[i] - (usage.of[i] if usage else 0)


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


cdef int entitlement(JobTable* table, const Job* job, Allowance* allowance) except -1 nogil:
    cdef const State* state = table.state
    cdef Team* team = team_of(table, job)
    cdef const Outlook* outlook = outlook_of(table, team)
    cdef int i, dominant = dominant_resource(table, team, job.request)
    cdef Tier tier = GUARANTEED
    cdef Amounts used
    for i in range(state.resources):
        used.of[i] = team.usage.of[i] + outlook.promised.of[i]
    if outlook.closed or not fits_guarantee(table, job, &used):
        return BORROWING
    for i in range(state.resources):
        if team.guarantee[i] < 0:
            continue
        if least_charge(state, job.request, i) <= max(team.guarantee[i] - used.of[i], 0):
            allowance.left.of[i] = min(allowance.left.of[i], team.guarantee[i] - used.of[i])
            allowance.wanted |= <uint64_t>(team.guarantee[i] > 0) << i
        elif is_short(state, job.request, i):
            return BORROWING
        else:
            tier = PARTLY
    if tier == PARTLY:
        allowance.wanted = <uint64_t>1 << dominant
    return tier
