"""When the jobs in a Slurm queue will start."""
