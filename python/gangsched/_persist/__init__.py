"""Clusters and schedulers as plain documents, for files and for pickles. It imports msgspec, so import it on use."""
