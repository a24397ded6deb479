"""What the operator chooses."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Settings:
    """`gangsched kube run --help` describes each."""

    kubeconfig: str | None = None
    context: str | None = None
    scheduler_name: str = "gangsched"
    mode: str = "bind"
    topology: tuple[str, ...] = ()
    backfill: str | int = "easy"
    order: str = "fifo"
    policy: str = "best_fit"
    preemption: bool = False
    evict_bare_pods: bool = False
    dry_run: bool = False
    gang_timeout: float = 30
    concurrency: int = 32
    lease_namespace: str | None = None
    lease_duration: int = 10
    address: tuple[str, int] | None = None
    history: str | None = None

    @property
    def gate(self) -> str:
        return f"{self.scheduler_name}/gate"

    def shared(self) -> dict[str, Any]:
        """Those that decide the queue."""
        return {name: getattr(self, name) for name in SHARED}


SHARED = ("mode", "topology", "backfill", "order", "policy", "preemption", "evict_bare_pods")
