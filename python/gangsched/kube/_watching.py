"""The informers that fill a Store."""

from typing import Any

from gangsched.kube._api import Api
from gangsched.kube._informer import Informer
from gangsched.kube._leader import home_of
from gangsched.kube._objects.cache import Cache
from gangsched.kube._objects.groups import GROUP_KINDS
from gangsched.kube._objects.guards import ADMISSION_PATHS
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings


class Informers:
    """Nothing is decided while a `needed` one is behind. The other kinds may be missing, or closed to us."""

    def __init__(self, api: Api, store: Store, settings: Settings) -> None:
        self.needed = [
            Informer(api, ["/api/v1/nodes"], store.listed_nodes.set),
            Informer(api, ["/api/v1/pods"], store.set_pod),
        ]
        self.admission = [
            Informer(api, paths, store.admission.set, optional=True) for paths in ADMISSION_PATHS
        ]
        caches: dict[str, Cache[Any, Any]] = {
            "/api/v1/namespaces": store.namespaces,
            "/api/v1/persistentvolumeclaims": store.claims,
            "/api/v1/persistentvolumes": store.volumes,
            "/apis/policy/v1/poddisruptionbudgets": store.budgets,
            "/apis/batch/v1/jobs": store.jobs,
            "/apis/apps/v1/statefulsets": store.stateful_sets,
            "/apis/topology.volcano.sh/v1alpha1/hypernodes": store.hypernodes,
        }
        config_maps = [f"/api/v1/namespaces/{home_of(settings)}/configmaps"]
        self.for_deciding = [
            *self.needed,
            Informer(api, config_maps, store.config_maps.set, optional=True, name=settings.scheduler_name),
            *(Informer(api, [path], cache.set, optional=True) for path, cache in caches.items()),
            *(
                Informer(api, kind.paths, store.groups[kind.convention].set, optional=True)
                for kind in GROUP_KINDS
            ),
        ]
        self.every = self.for_deciding + self.admission

    def are_current(self) -> bool:
        return all(informer.current for informer in self.needed)

    def see_admission(self) -> bool:
        return all(informer.listed.is_set() and not informer.refusal for informer in self.admission)
