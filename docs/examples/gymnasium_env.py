"""A Gymnasium environment: each hour the agent picks the order of the queue, and pays for every hour that jobs wait."""

import gymnasium as gym
import numpy as np

import gangsched as gs

NODES, STEPS, HOUR = 128, 72, 3600
ORDERS = ["fifo", "shortest", lambda view: -view.size]


class QueueEnv(gym.Env):
    """It shows the free nodes, the waiting jobs, and the nodes that those ask for."""

    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 1e6, (3,), np.float64)
        self.action_space = gym.spaces.Discrete(len(ORDERS))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.trace = gs.generate_trace(NODES, STEPS / 24, load=1.2, rng=self.np_random)
        self.simulation, self.waited = gs.Simulation(gs.Cluster.uniform(NODES), self.trace), 0.0
        return self.observe(), {}

    def observe(self):
        scheduler = self.simulation.scheduler
        waiting = self.trace.size[scheduler.pending]
        return np.array([len(scheduler.cluster.free), len(waiting), waiting.sum()], np.float64)

    def step(self, action):
        now = self.simulation.now + HOUR
        self.simulation = self.simulation.copy(order=ORDERS[action]).run(until=now)
        started = np.fmin(self.simulation.result().start, now)  # A job that still waits has NaN.
        before, self.waited = self.waited, float(np.maximum(started - self.trace.submit, 0).sum()) / HOUR
        return self.observe(), before - self.waited, False, now >= STEPS * HOUR, {}


gym.register("gangsched/Queue-v0", QueueEnv)

if __name__ == "__main__":
    env = gym.make("gangsched/Queue-v0")
    (seen, _), total, over = env.reset(seed=0), 0.0, False
    while not over:
        seen, reward, _, over, _ = env.step(int(seen[1] > 5))
        total += reward
    print(f"with shortest first whenever over 5 jobs wait, they wait {-total:,.0f} hours in all")
