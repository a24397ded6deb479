"""Turns files into text, and text into JSON, YAML or TOML documents."""
