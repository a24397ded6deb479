"""Builds core/ as one extension, gangsched._core, and library/ as libgangsched.

core/module.pyx says how the extension's parts come together.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

CORE = Path("core")
ENTRY = CORE / "module.pyx"
GENERATED = Path("build/cython")
INCLUDE = Path("python/gangsched/include")
LIBRARY = Path("library")
JOBS = os.cpu_count() or 1

# Contraction is off so that times and scores round alike on every processor.
FLAGS = ["-O2", "-g0", "-ffp-contract=off", "-fno-strict-aliasing"]
if platform.machine() in ("x86_64", "AMD64"):
    FLAGS.append("-mpopcnt")

# For `make sanitize`. Python's own -fwrapv would hide signed overflow, and free lists a use after free.
SANITIZERS = (
    ["-fsanitize=address,undefined,float-cast-overflow"] if os.environ.get("GANGSCHED_SANITIZE") else []
)
if SANITIZERS:
    FLAGS += [*SANITIZERS, "-O0", "-g1", "-fno-wrapv", "-fno-sanitize-recover=all"]
    FLAGS += ["-DGANGSCHED_SANITIZE", "-DCYTHON_USE_FREELISTS=0"]

DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "auto_pickle": False,
    "autotestdict": False,
    "annotation_typing": False,
}


def module_name(source: Path) -> str:
    parts = () if source == ENTRY else source.relative_to(CORE).with_suffix("").parts
    return ".".join(["gangsched._core", *parts])


def start_function(name: str) -> str:
    return "start_" + name.replace(".", "_")


def mirror_declarations() -> None:
    """Cython looks a dotted name up as a path, so the declarations must lie under gangsched/_core."""
    mirror = GENERATED / "gangsched/_core"
    shutil.rmtree(mirror, ignore_errors=True)
    shutil.copytree(CORE, mirror, ignore=shutil.ignore_patterns("*.pyx", "*.c", "*.h"))


def parts_in_order() -> list[str]:
    """Each module comes after all those that it imports. An import cycle is an error."""
    imports: dict[str, set[str]] = {}
    for source in sorted(set(CORE.rglob("*.p[xy][dx]")) - {ENTRY}):
        found = re.findall(r"^from (gangsched\._core\S+) c?import", source.read_text(encoding="utf-8"), re.M)
        imports.setdefault(module_name(source), set()).update(found)
    compiled = set(map(module_name, CORE.rglob("*.pyx")))
    order = TopologicalSorter({name: sorted(used) for name, used in imports.items()}).static_order()
    return [name for name in order if name in compiled]


def write_table_of_parts() -> None:
    names, header = parts_in_order(), GENERATED / "parts.h"
    lines = [f"void *{start_function(name)}(void);" for name in names]
    lines += ["typedef struct { const char *name; void *(*definition)(void); } gs_part;"]
    lines += ["static const gs_part gs_parts[] = {"]
    lines += [f'    {{"{name}", {start_function(name)}}},' for name in names]
    text = "\n".join([*lines, "    {NULL, NULL}};\n"])
    if not header.exists() or header.read_text(encoding="utf-8") != text:
        header.write_text(text, encoding="utf-8")


def translate() -> list[Extension]:
    """Cython's C for each .pyx file, and then each C file, as an Extension that only says how to compile it."""
    modules = []
    for source in sorted(CORE.rglob("*.pyx")):
        name = module_name(source)
        # Two folders may each have a module of one name, so its start function takes the whole path.
        renamed = [] if source == ENTRY else [(f"PyInit_{source.stem}", start_function(name))]
        depends = [*INCLUDE.glob("*.h")] if {"capi", "library"} & {*source.parts} else []
        depends += [LIBRARY / "calls.h"] if "library" in source.parts else []
        depends += [GENERATED / "parts.h"] if source == ENTRY else []
        modules.append(Extension(name, [str(source)], define_macros=renamed, depends=list(map(str, depends))))
    translated = cythonize(
        modules,
        include_path=[str(GENERATED), str(INCLUDE)],
        build_dir=str(GENERATED),
        compiler_directives=DIRECTIVES,
        nthreads=JOBS,
        quiet=True,
    )
    return translated + [Extension(source.stem, [str(source)]) for source in sorted(CORE.rglob("*.c"))]


class BuildCore(build_ext):
    """setuptools would compile all of an extension's files, one at a time, whenever one of them changed."""

    def run(self) -> None:
        in_place = bool(self.inplace)
        super().run()
        self.build_library(Path(self.get_ext_fullpath("gangsched._core")).with_name("lib"), in_place)

    def build_library(self, folder: Path, in_place: bool) -> None:
        """A wheel cannot hold a link, so the name that linkers look for is a copy."""
        if sys.platform == "darwin":
            name, alias = "libgangsched.1.dylib", "libgangsched.dylib"
            flags = ["-dynamiclib", f"-Wl,-install_name,@rpath/{name}"]
        else:
            name, alias = "libgangsched.so.1", "libgangsched.so"
            flags = ["-shared", f"-Wl,-soname,{name}", "-Wl,-z,nodelete", "-ldl"]
        if not (
            self.force or newer_group([*LIBRARY.iterdir(), *INCLUDE.glob("*.h"), __file__], folder / alias)
        ):
            return
        flags += [f"-DBUILT_IN_PLACE_WITH={json.dumps(sys.executable)}"] * in_place
        flags += [f"-I{each}" for each in (INCLUDE, *self.include_dirs)]
        folder.mkdir(parents=True, exist_ok=True)
        sources = sorted(LIBRARY.glob("*.c"))
        options = ["-O2", "-g0", "-fvisibility=hidden", "-pthread", "-o", folder / name]
        subprocess.run([*self.compiler.compiler_so, *options, *sources, *flags], check=True)
        (folder / alias).unlink(missing_ok=True)
        shutil.copy(folder / name, folder / alias)

    def build_extension(self, ext: Extension) -> None:
        if not ENTRY.exists():
            raise SystemExit("core/ holds no Cython sources: this copy of gangsched is incomplete")
        mirror_declarations()
        write_table_of_parts()
        parts = sorted(translate(), key=lambda part: -os.path.getsize(part.sources[0]))
        with ThreadPoolExecutor(JOBS) as pool:
            objects = sorted(pool.map(self.compile_part, parts))
        ext.sources, ext.extra_objects, ext.depends = [], objects, objects
        super().build_extension(ext)

    def compile_part(self, part: Extension) -> str:
        headers = sorted(CORE.rglob("*.h"))
        (compiled,) = self.compiler.object_filenames(part.sources, output_dir=self.build_temp)
        if self.force or newer_group([*part.sources, *part.depends, *headers, __file__], compiled, "newer"):
            self.compiler.compile(
                part.sources,
                output_dir=self.build_temp,
                macros=part.define_macros,
                include_dirs=list(
                    map(str, {GENERATED, INCLUDE, LIBRARY, *(header.parent for header in headers)})
                ),
                extra_postargs=[*FLAGS, "-include", "prelude.h"],
            )
        return compiled


if __name__ == "__main__" and os.environ.get("GANGSCHED_SKIP_CORE"):
    setup()  # The Makefile compiles the core itself, in place.
elif __name__ == "__main__":
    core = Extension("gangsched._core", [], extra_link_args=SANITIZERS)
    setup(ext_modules=[core], cmdclass={"build_ext": BuildCore})
