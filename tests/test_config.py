import os
import subprocess
import sys

import pytest

import gangsched as gs
from tests.support.samples import ROOT
from tests.support.tools import run

FORMS = gs.show_config()["available_kernels"]
SHOW = "import gangsched as gs; print(gs.show_config()['kernel'])"


def forcing(form):
    return os.environ | {"GANGSCHED_KERNEL": form}


def test_the_best_form_is_the_default():
    assert run(sys.executable, "-c", SHOW, env=forcing("")).strip() == FORMS[0]
    assert FORMS[-1] == "scalar"


@pytest.mark.parametrize("form", [form for form in FORMS if form != gs.show_config()["kernel"]])
def test_node_sets_agree_with_frozenset_in_the_other_forms(form):
    tests = "import tests.conftest, tests.core.test_nodeset as t"
    calls = "t.test_operations_agree_with_frozenset(); t.test_conversions_agree_with_frozenset()"
    assert run(sys.executable, "-c", f"{tests}; {calls}; {SHOW}", env=forcing(form), cwd=ROOT).strip() == form


def test_a_form_that_cannot_run_is_refused():
    done = subprocess.run([sys.executable, "-c", SHOW], env=forcing("mmx"), capture_output=True, text=True)
    assert done.returncode == 1
    assert f"GANGSCHED_KERNEL is 'mmx', but this processor runs only {', '.join(FORMS)}" in done.stderr


def test_importing_loads_only_numpy_and_the_core():
    code = "import sys, numpy; before = set(sys.modules); import gangsched; print(*set(sys.modules) - before)"
    loaded = {name.partition(".")[0] for name in run(sys.executable, "-c", code).split()}
    others = {
        name for name in loaded - sys.stdlib_module_names if "cython" not in name and name != "_cyutility"
    }
    assert others - {"numpy"} == {"gangsched"}
    assert not {"gangsched.formats", "gangsched._compare", "gangsched._report"} & set(
        run(sys.executable, "-c", code).split()
    )
