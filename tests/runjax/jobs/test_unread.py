"""check never approves of what it did not read."""

import json

import pytest

from runjax.cli import main

START = "#!/bin/bash\n#SBATCH -t 30\n"


@pytest.fixture
def run(tmp_path, capsys):
    def run(script, *options):
        (tmp_path / "job.sh").write_text(script)
        status = main(["check", str(tmp_path / "job.sh"), *options])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("#!/bin/bash\n#PBS -l select=1:ngpus=4\npython a.py\n", "written for PBS (line 2)"),
        ("#!/bin/bash\n#BSUB -n 4\npython a.py\n", "written for LSF"),
        ("#!/bin/bash\n#$ -l gpu=1\npython a.py\n", "written for Grid Engine"),
        (START + "date\n" * 3001, "limit of 3,000 commands"),
        (START + "a() { date; date; }\n" + "a\n" * 1500, "limit of 3,000 commands"),
    ],
    ids=["PBS", "LSF", "SGE", "long", "long through a function"],
)
def test_a_script_that_cannot_be_checked_is_refused(run, script, why):
    status, said = run(script)
    assert status == 2 and why in said and "No problems" not in said


PARTS = {
    "the commands, which are for python": "#!/usr/bin/env python3\n#SBATCH -t 30\nimport jax\n",
    "the commands, which are for tcsh": "#!/bin/tcsh\n#SBATCH -t 30\nsetenv A 1\n",
    "the directives for PBS, from line 3": START + "#PBS -l nodes=2\n",
    "heterogeneous job": START + "#SBATCH hetjob\n#SBATCH -N 2\n",
    "setup.sh, which line 3 runs": START + "source setup.sh\n",
    "train.sh, which line 3 runs": START + "srun bash -x train.sh\n",
    "./run.sh, which line 3 runs": START + "./run.sh 1\n",
    "line 4 and all after it: no END ends it": START + "cat <<END\npython a.py &\n",
    "line 3 and all after it": START + "diff <(date\npython a.py &\n",
    "the end of line 2": "#!/bin/bash\n#SBATCH --comment=" + "a" * 4000 + " --nodes=two\n",
    "very long command on line 3": START + "python a.py" + " -x" * 200 + "\n",
    "nested over 5 deep": START + "a() { a; }\na\n",
    "variables after the first 300": START + "".join(f"A{n}=1\n" for n in range(301)),
    "a group of over 200 commands": START + "{\n" + "date\n" * 201 + "} | tee log\n",
}


@pytest.mark.parametrize("part", PARTS)
def test_a_part_that_was_not_read_is_named(run, part):
    status, said = run(PARTS[part])
    assert status == 0 and part in said and "No problems" not in said
    assert part in json.loads(run(PARTS[part], "--json")[1])["unread"][0]["part"]


@pytest.mark.parametrize(
    "commands",
    [
        "source ~/envs/jax/bin/activate\n. /etc/profile\npython a.py",
        "cat > next.pbs <<END\n#PBS -l nodes=2\nEND",
        "srun bash -c 'python a.py'",
        "date\n" * 3000,
    ],
    ids=["environment", "here-document", "quoted commands", "at the limit"],
)
def test_a_script_that_was_read_whole_is_approved(run, commands):
    status, said = run(f"{START}{commands}\n")
    assert status == 0 and said.startswith("No problems were found.")
