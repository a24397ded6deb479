// As host.c. CMakeLists.txt builds it.
#include <libgangsched.h>

#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr int threads = 4, jobs = 100, nodes = 64;

void check(int status) {
    if (status != GSCHED_OK) throw std::runtime_error(gsched_error());
}

struct Handle {
    gsched_handle value = 0;
    Handle() = default;
    Handle(const Handle &) = delete;
    ~Handle() { gsched_close(value); }
};

std::string name(int job) { return "job-" + std::to_string(job); }

template <class Work> void for_each_job(Work work) {
    std::vector<std::future<void>> running;
    for (int first = 0; first < threads; first++) {
        running.push_back(std::async(std::launch::async, [=] {
            for (int job = first; job < jobs; job += threads) work(job);
        }));
    }
    for (auto &each : running) each.get();
}

int main() {
    Handle cluster, scheduler;
    check(gsched_cluster_open(R"({"nodes": 64, "topology": {"rack": 8}})", &cluster.value));
    check(gsched_scheduler_open(cluster.value, R"({"backfill": "easy"})", &scheduler.value));
    for_each_job([&](int job) {
        Handle gang;
        gsched_terms terms = GSCHED_DEFAULT_TERMS;
        terms.estimate = 10 + job % 5 * 10;
        terms.submitted = job - jobs;
        auto json = R"({"near": "rack", "size": )" + std::to_string(1 + job * 7 % 16) + "}";
        check(gsched_gang_open(cluster.value, json.c_str(), &gang.value));
        check(gsched_submit(scheduler.value, name(job).c_str(), gang.value, &terms));
    });
    std::vector<int> ends(jobs, -1);
    for (int now = 0, started = 0; started < jobs; now += 10) {
        for_each_job([&](int job) {
            if (ends[job] == now) check(gsched_finish(scheduler.value, name(job).c_str()));
        });
        std::vector<gsched_decision> decisions(nodes);
        int64_t count, size;
        check(gsched_step(scheduler.value, now, decisions.data(), nodes, &count));
        decisions.resize(count);
        for (const auto &decision : decisions) {
            int32_t members[nodes];
            int job = std::stoi(decision.job + 4);
            check(gsched_job_members(scheduler.value, decision.job, members, nodes, &size));
            ends[job] = now + 10 + job % 5 * 10;
            started++;
            std::cout << now << ' ' << decision.job << ' ' << members[0] << ' ' << size << '\n';
        }
    }
}
