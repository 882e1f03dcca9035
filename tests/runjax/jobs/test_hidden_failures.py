"""Scripts that hide a crash, and their correct twins. bash itself says which is which."""

import subprocess

import pytest

from runjax.clusters import load_profile
from runjax.jobs.check import check

RUN = "python plain.py"
HIDING = [
    f'{RUN}\necho "finished at $(date)"',
    f'srun {RUN}\necho "status $?"',
    f"{RUN}\ndate\nexit 0",
    f"{RUN}\ndate\nexit $?",
    f"{RUN}\nstatus=$?\necho $status",
    f"{RUN}; touch done",
    f"set -e\nset +e\n{RUN}\ndate",
    f"set -uo pipefail\n{RUN} | tee log\ndate",
    f"set -e\n{RUN} | tee log",
    f"set -e\n{RUN} || true",
    f"set -e\n{RUN} || echo failed",
    f"set -e\n{RUN} && echo ok || echo failed",
    f"set -e\n{RUN} && echo ok\ndate",
    f"set -e\n({RUN}) || :",
    f"set -e\ngo() {{ {RUN}; }}\ngo || true",
    f"set -e\nif {RUN}; then echo ok; else echo failed; fi",
    f"set -e\nif ! {RUN}; then echo failed; fi",
    f"set -e\n{RUN} &\nwait",
    f"set -e\nfor s in 1 2; do {RUN} $s & done\nwait",
    f"{RUN} &\nwait $!\ndate",
    f"set -e\n{RUN} &\nwait $! || true",
    f"for s in 1 2; do\n  {RUN} $s\ndone\necho done",
    f"if true; then\n  {RUN}\nfi\necho done",
]
TWINS = [
    f"date\n{RUN}",
    f"set -e\n{RUN}\necho done",
    f"set -o errexit\n{RUN}\necho done",
    f"set -x -e\n{RUN}\necho done",
    f"set -Eeuo pipefail\n{RUN} | tee log\necho done",
    f"set -e\nif true; then\n  {RUN}\nfi\necho done",
    f"{RUN} && echo done",
    f"{RUN} || exit\necho done",
    f"{RUN} || exit 1\necho done",
    f"{RUN} || exit $?\necho done",
    f"{RUN}\nexit $?",
    f'{RUN}\nstatus=$?\necho done\nexit "$status"',
    f'{RUN}\nstatus=$?\necho done\n[ "$status" = 0 ]',
    f"die() {{ echo failed; exit 1; }}\n{RUN} || die\necho done",
    f"if ! {RUN}; then echo failed; exit 1; fi\necho done",
    f"if true; then {RUN}; else echo skipped; fi",
    f"trap 'exit 1' ERR\n{RUN}\necho done",
    f"trap 'echo done' EXIT\n{RUN}",
    f"{RUN} &\nwait $!",
    f'set -e\n{RUN} &\npid=$!\nwait "$pid"\necho done',
]


@pytest.mark.parametrize("commands", HIDING + TWINS)
def test_a_warning_comes_exactly_when_bash_hides_the_crash(commands, tmp_path):
    stand_ins = 'python() { return 3; }; srun() { "$@"; }\n'
    status = subprocess.run(["bash", "-c", stand_ins + commands], cwd=tmp_path).returncode
    assert (status == 0) == (commands in HIDING)
    script = f"#!/bin/bash\n#SBATCH -t 30\n{commands}\n"
    found = check(script.encode(), load_profile("generic"), tmp_path)
    assert [each.kind for each in found] == (["job-failure-hidden"] if status == 0 else [])


def test_the_first_line_can_ask_to_stop_at_errors(tmp_path):
    script = f"#!/bin/bash -e\n#SBATCH -t 30\n{RUN}\necho done\n"
    assert check(script.encode(), load_profile("generic"), tmp_path) == []
