"""A host for the Scheduler on a Kubernetes cluster, which `gangsched kube run` runs. Nothing here is public.

The informers keep a Store of the cluster's objects. The Host brings the Cluster and the Scheduler into line with
that, and turns decisions into work for the Writer. All state is rebuilt from the API server at the start of a term
as leader, so a crash loses nothing.
"""
