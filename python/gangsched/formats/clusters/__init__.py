"""Descriptions of a cluster's nodes."""
