"""The programs in the release's manual run as they stand, and print the same."""

import re
import subprocess
import sys
import tempfile
import textwrap
from functools import partial
from pathlib import Path

BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.M | re.S)
# The others need a compiler. within_waits.py imports numpy_policy.py.
EXAMPLES = {
    "simpy_model.py": [],
    "gymnasium_env.py": [],
    "picture.py": ["picture.png"],
    "bench_policy.py": ["mine", "20"],
    "within_waits.py": ["{inputs}/log.swf"],
}


def _program(page):
    """The page's blocks, each on its own lines, so that a traceback gives the line of the page."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + textwrap.dedent(block[1])
    return code


def prepare(setting):
    folder = setting.inputs / "manual"
    for page in [setting.release / "README.md", *setting.release.glob("docs/**/*.md")]:
        if code := _program(page):
            (folder / f"page_{page.stem}.py").write_text(code, encoding="utf-8")
    sizes = [(128, 600, 1024, 8, 2048)[job * 7 % 5] for job in range(200)]
    rows = [
        f"{job} {job * 400} 0 {900 + job * 37 % 5000} {size}{' -1' * 13}" for job, size in enumerate(sizes)
    ]
    (folder / "log.swf").write_text("\n".join(rows) + "\n", encoding="utf-8")


def _run(script, arguments=()):
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-W", "error", script, *arguments]
        done = subprocess.run(command, cwd=empty, capture_output=True, text=True, check=False, timeout=240)
        if done.returncode:
            raise RuntimeError(f"{script} ended with status {done.returncode}:\n{done.stderr[-3000:]}")
        return {
            "prints": done.stdout.splitlines(),
            "writes": sorted(path.name for path in Path(empty).iterdir()),
        }


def cases(setting):
    folder = setting.inputs / "manual"
    for script in sorted(folder.glob("page_*.py")):
        yield f"{script.stem.removeprefix('page_')}.md", partial(_run, script)
    for name, arguments in list(EXAMPLES.items())[: 2 if setting.short else None]:
        filled = [argument.format(inputs=folder) for argument in arguments]
        yield f"examples/{name}", partial(_run, setting.release / "docs/examples" / name, filled)
