"""What Slurm's commands print, and its configuration files."""
