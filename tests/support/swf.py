"""Small traces in the Standard Workload Format."""


def row(job=1, submit=0, runtime=10, requested=1, estimate=20, *, allocated=-1, status=1, group=-1):
    return (
        f"{job} {submit} -1 {runtime} {allocated} -1 -1 {requested} {estimate} -1 {status} -1 {group}"
        + " -1" * 5
    )


def write(folder, *lines):
    path = folder / "log.swf"
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
