"""Evicts pods through the Eviction API, which marks them as disrupted and consults their budgets."""

from collections.abc import Sequence

from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.pods import Pod
from gangsched.kube._writing.sending import Batch, Sender


async def evict(
    sender: Sender, batch: Batch, pods: Sequence[Pod], metrics: Metrics, cause: str | None
) -> str | None:
    """Without a `cause`, it is a dry run. Returns the first refusal."""

    async def evict_pod(pod: Pod) -> str | None:
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, "dryRun": [] if cause else ["All"]},
        }
        reply = await sender.persist(batch, lambda: sender.api.once("POST", f"{pod.path}/eviction", body))
        if cause and reply.ok:
            metrics.evicted.labels(cause).inc()
        gone = reply.ok or reply.status == 404 or (reply.status == 409 and not await sender.look_up(pod))
        return None if gone else f"pod {pod.name} may not be evicted: {reply}"

    return await sender.for_each(pods, evict_pod, persevere=bool(cause))
