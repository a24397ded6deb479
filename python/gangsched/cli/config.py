"""`gangsched config`."""

from pathlib import Path

import click

from gangsched._config import get_include, show_config
from gangsched.cli.output import json_option, print_json, print_table


@click.command()
@click.option("--cflags", is_flag=True, help="The compiler's flags for libgangsched.h.")
@click.option("--libs", is_flag=True, help="The linker's flags for libgangsched.")
@click.option("--libdir", is_flag=True, help="The library's folder.")
@click.option("--pkgconfigdir", is_flag=True, help="The folder for PKG_CONFIG_PATH.")
@click.option("--cmakedir", is_flag=True, help="The folder for CMake's gangsched_DIR.")
@json_option
def config(as_json: bool, **wanted: bool) -> None:
    """Print how to build against the C library. With no option, describe this installation."""
    folder = Path(get_include()).with_name("lib")
    found = {
        "cflags": f"-I{get_include()}",
        "libs": f"-L{folder} -Wl,-rpath,{folder} -lgangsched",
        "libdir": str(folder),
        "pkgconfigdir": str(folder / "pkgconfig"),
        "cmakedir": str(folder / "cmake" / "gangsched"),
    }
    chosen = {name: text for name, text in found.items() if wanted[name]}
    if as_json:
        print_json(chosen or {**show_config(), **found})
    elif chosen:
        click.echo(" ".join(chosen.values()))
    else:
        own = {
            name: value if isinstance(value, str) else ", ".join(value)
            for name, value in show_config().items()
        }
        print_table("This installation", ["", ""], (own | found).items(), left=2)
