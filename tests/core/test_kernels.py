"""Every form of every kernel against plain sets. The other architecture's forms run under qemu-user."""

import functools
import operator
import os
import platform
import random
from pathlib import Path

import pytest

from tests.support.samples import ROOT
from tests.support.tools import run, tool

MACHINE = {"arm64": "aarch64", "AMD64": "x86_64"}.get(platform.machine(), platform.machine())
ARCHITECTURES = {"scalar": MACHINE, "avx2": "x86_64", "avx512": "x86_64", "neon": "aarch64"}
# Around a word, each width of vector, and the 64 words that `take` scans at a time.
SIZES = [1, *(edge + step for edge in (64, 128, 256, 512, 4096) for step in (-1, 0, 1)), 7500, 8193]
INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    @functools.cache
    def build(architecture):
        path = tmp_path_factory.mktemp(architecture) / "driver"
        if architecture == MACHINE:
            compiler, command = [tool(os.environ.get("CC", "cc").split()[0])], [path]
        else:
            compiler = [tool(f"{architecture}-linux-gnu-gcc"), "-static"]
            command = [tool(f"qemu-{architecture}"), path]
        sources = [Path(__file__).with_name("kernel_driver.c"), *ROOT.glob("core/bitmap/simd/kernels_*.c")]
        run(*compiler, "-O2", "-Wall", "-Werror", f"-I{ROOT / 'core/bitmap/simd'}", *sources, "-o", path)
        return command

    return build


def bitmap(nodes, size):
    words = [0] * (-(-size // 512) * 8)
    for node in nodes:
        words[node // 64] |= 1 << node % 64
    return words


def pairs(rng):
    for size in SIZES:
        everything = set(range(size))
        sparse, half, dense = ({n for n in everything if rng.random() < share} for share in (0.01, 0.5, 0.95))
        for a, b in [(everything, everything), (everything, {size - 1}), (set(), half), (half, dense)]:
            yield size, a, b
        yield size, dense, sparse


def count(rng):
    for size, a, b in pairs(rng):
        yield [bitmap(a, size), bitmap(b, size)], [len(a & b)]


def combine(rng):
    for case, (size, a, b) in enumerate(pairs(rng)):
        for code, op in enumerate([operator.and_, operator.or_, operator.xor, operator.sub]):
            destination = (case + code) % 3  # a, b, or a third bitmap
            yield [bitmap(a, size), bitmap(b, size), destination, code], bitmap(op(a, b), size)


def take(rng):
    for size, a, b in pairs(rng):
        both, arguments = sorted(a & b), [bitmap(a, size), bitmap(b, size)]
        counts = {1, 63, 64, 65, rng.randint(1, size), len(both) - 1, len(both), len(both) + 1, INT32_MAX}
        for k in sorted((counts | set(range(66) if size == 65 else ())) - {-1, 0}):
            pieces = [(word, bits, 0, 0) for word, bits in enumerate(bitmap(both[:k], size)) if bits]
            yield [*arguments, k], [len(both[:k]), *(field for piece in pieces for field in piece)]


def indices(rng):
    for size, _, nodes in pairs(rng):
        yield [bitmap(nodes, size), len(nodes)], sorted(nodes)


def at_least(rng):
    for size, _, nodes in pairs(rng):
        need, mask = rng.choice([0, 1, 8, 2**32, INT64_MAX]), bitmap(nodes, size)
        amounts = [-INT64_MAX, -1, 0, need - 1, need, min(need + 1, INT64_MAX), 2**31, INT64_MAX]
        column = rng.choices(amounts, k=len(mask) * 64)
        yield [mask, column, need], bitmap({node for node in nodes if column[node] >= need}, size)


def limit_room(rng):
    """It divides by way of a double, so the amounts lie on either side of exact multiples."""
    for need in (1, 3, 49, 1000, 2**30, 2**32 + 1, 10**15 + 37, 2**53 + 1, 2**62, INT64_MAX):
        for length in (0, 1, 7, 8, 9, 15, 16, 17, 100):
            for gaps in (0, 1, 50):
                most = INT64_MAX // need
                quotients = [0, 1, 2, INT32_MAX - 1, INT32_MAX, 2**31, most, rng.randint(0, min(most, 2**31))]
                amounts = [q * need + step for q in quotients for step in (-1, 0, 1)]
                column = rng.choices([a for a in amounts if 0 <= a <= INT64_MAX], k=length + gaps)
                nodes = sorted(rng.sample(range(len(column)), length))
                room = rng.choices([0, 1, 110, *[INT32_MAX] * 5], k=length)
                expected = [min(r, column[node] // need) for r, node in zip(room, nodes, strict=True)]
                yield [column, nodes, room, need], expected


def changed(rng):
    for size, a, b in pairs(rng):
        c = {node for node in range(size) if rng.random() < 0.9}
        for share in (0, 0.002, 0.5):
            flipped, forced = ({node for node in range(size) if rng.random() < share} for _ in range(2))
            sets = [a, b, c, (a | b) & c ^ flipped, forced]
            yield [bitmap(nodes, size) for nodes in sets], sorted({node // 64 for node in flipped | forced})


def below(rng):
    for needed in (-INT32_MAX, -1, 0, 1, 128, 2**16, INT32_MAX):
        for _ in range(10):
            near = [needed - 1, needed, min(needed + 1, INT32_MAX)]
            counts = rng.choices([-INT32_MAX, 0, INT32_MAX, *near], k=64)
            yield [counts, needed], [sum(1 << i for i, count in enumerate(counts) if count < needed)]


@functools.cache
def script(kernel):
    """The driver's input, and the results that it must give."""
    lines, results = [], []
    for arguments, expected in kernel(random.Random(0)):
        numbers = [n for a in arguments for n in ([len(a), *a] if isinstance(a, list) else [a])]
        lines.append(" ".join([kernel.__name__, *(str(n % 2**64) for n in numbers)]))
        results.append(expected)
    return lines, results


@pytest.mark.parametrize("kernel", [count, combine, take, indices, at_least, limit_room, changed, below])
@pytest.mark.parametrize("form", ARCHITECTURES)
def test_kernel_agrees_with_plain_python(driver, form, kernel):
    command = driver(ARCHITECTURES[form])
    if form not in run(*command).split():
        pytest.skip(f"this processor cannot run {form}")
    lines, results = script(kernel)
    answers = run(*command, form, input="\n".join(lines)).splitlines()
    for line, answer, expected in zip(lines, answers, results, strict=True):
        assert list(map(int, answer.split())) == expected, line[:200]


@pytest.mark.skipif(MACHINE != "x86_64" or platform.system() != "Linux", reason="emulates older x86-64")
@pytest.mark.parametrize(("processor", "forms"), [("Nehalem", ["scalar"]), ("Haswell", ["avx2", "scalar"])])
def test_one_binary_runs_on_older_processors(driver, processor, forms):
    command = [tool("qemu-x86_64"), "-cpu", processor, *driver(MACHINE)]
    assert run(*command).split() == forms
    lines = "\n".join(
        line for kernel in (count, take, indices, limit_room) for line in script(kernel)[0][:40]
    )
    assert run(*command, forms[0], input=lines) == run(*driver(MACHINE), "scalar", input=lines)
