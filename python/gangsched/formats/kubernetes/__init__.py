"""Kubernetes objects, as kubectl prints them."""
