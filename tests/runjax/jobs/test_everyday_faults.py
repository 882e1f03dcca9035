"""Everyday faults in job scripts, each in several spellings and beside its correct twins.

The scripts here and in job-scripts.jsonl were written by a language model. Some follow faults in
public scripts.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from runjax.cli import main
from runjax.clusters import load_profile
from runjax.jobs.check import check

HERE = Path(__file__).parent
SAMPLES = [json.loads(line) for line in (HERE / "job-scripts.jsonl").read_text().splitlines()]
GENERIC = load_profile("generic")
NBSP, DASH = "\N{NO-BREAK SPACE}", "\N{EN DASH}"
OPEN, CLOSE = "\N{LEFT DOUBLE QUOTATION MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}"
RUN = "python plain.py"
TASK = '"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"'

# For each kind: the options that its scripts share, faulty commands, and correct ones.
FAULTS = {
    "array-index-lost": (
        "-a 0-7",
        [
            f"{RUN} '$SLURM_ARRAY_TASK_ID'",
            rf"{RUN} --seed=\${{SLURM_ARRAY_TASK_ID}}",
            f"{RUN} --seed SLURM_ARRAY_TASK_ID",
            f"{RUN} --seed %a",
            f"seed='$SLURM_ARRAY_TASK_ID'\nsrun {RUN} $seed",
            f"{RUN} --seed {{index}}",
        ],
        [
            f'{RUN} "$SLURM_ARRAY_TASK_ID"',
            f"srun bash -c '{RUN} $SLURM_ARRAY_TASK_ID'",
            f"index=$(date +%s)\n{RUN} ${{index}}",
            f"seq 3 | xargs -I{{index}} {RUN} {{index}}",
        ],
    ),
    "script-own-folder": (
        "",
        [
            'cd "$(dirname "$0")" || exit',
            'HERE=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)',
            "HERE=`dirname $(readlink -f $0)`",
            "cd ${0%/*}",
        ],
        [
            'cd "$SLURM_SUBMIT_DIR"',
            'cd "${SLURM_SUBMIT_DIR:-$(dirname "$0")}"',
            'if [ -z "$SLURM_JOB_ID" ]; then cd "$(dirname "$0")"; fi',
            'cd "$(dirname "$1")"\nsbatch "$0"',
        ],
    ),
    "script-placeholder": (
        "",
        [
            f"apptainer exec /projects/YOUR_ACCOUNT/jax.sif {RUN}",
            "module load YOUR_CONDA_MODULE",
            "export DATA=~/projects/YOUR_ACCOUNT/data",
            f"{RUN} --entity YOUR_NAME",
        ],
        ["YOUR_DATA=/data\nls $YOUR_DATA ${YOUR_DATA}/a", "echo set YOUR_ACCOUNT  # YOUR_USER"],
    ),
    "container-option-late": (
        "",
        [
            f"apptainer exec jax.sif {RUN} --bind /scratch:/data",
            f"srun singularity exec jax.sif -B $PWD {RUN}",
            f"apptainer exec jax.sif --cleanenv {RUN}",
        ],
        [
            f"apptainer exec --bind /scratch:/data --cleanenv jax.sif {RUN}",
            f"apptainer exec -B /data $IMAGE {RUN} --bind 127.0.0.1:8000",
        ],
    ),
    "job-memory-too-small": (
        "",
        ["#SBATCH --mem=16", "#SBATCH -c 4 --mem-per-cpu=4", f"#SBATCH --mem=64M\n{RUN}"],
        ["#SBATCH --mem=16G", "#SBATCH --mem=0", "#SBATCH --mem=4000", "#SBATCH --mem=16M\ndate"],
    ),
    "array-log-shared": (
        "-a 0-7",
        ["#SBATCH -o run-%A.log", "#SBATCH -e %x.err", f"{RUN} > run.log 2>&1"],
        [
            "#SBATCH -o run-%3a.log -e %j.err",
            "#SBATCH -o run.log --open-mode=append",
            f'{RUN} > "run-$SLURM_ARRAY_TASK_ID.log"',
        ],
    ),
    "array-requeue-all": (
        "-a 0-7",
        [
            "scontrol requeue ${SLURM_JOBID}",
            "trap 'scontrol requeue $SLURM_JOB_ID' TERM",
            'again() {\n  scontrol requeue "$SLURM_ARRAY_JOB_ID"\n}\ntrap again USR1',
            f"job=$SLURM_JOB_ID\n{RUN} || scancel $job",
        ],
        [
            f"scontrol requeue {TASK}",
            f'if [ -n "$SLURM_ARRAY_JOB_ID" ]; then scontrol requeue {TASK}\n'
            "else scontrol requeue $SLURM_JOB_ID; fi",
        ],
    ),
    "job-ends-early": (
        "",
        [
            f"nohup {RUN} > log 2>&1 &\necho started",
            f"srun {RUN} &\npid=$!",
            f"for s in 1 2; do\n  {RUN} $s &\ndone",
            f"(date; {RUN}) &",
            f"{RUN} && echo done &\nsleep 5",
            f"go() {{ {RUN}; }}\ngo &",
        ],
        [
            f"{RUN} &\nwait $!",
            f"#SBATCH -G 1\nset -e\n{RUN}\nnvidia-smi -l 5 > log &",
            f"{RUN} &\nwhile kill -0 $!; do sleep 5; done",
            f"{RUN} &> log",
        ],
    ),
    "container-no-gpu": (
        "-G 1",
        [
            f"srun singularity exec -B /data:/data jax.sif {RUN}",
            f'apptainer -q exec "$IMAGE" {RUN}',
            "apptainer run jax.sif",
            f"apptainer exec jax.sif {RUN} --nv",
            f"apptainer exec --bind $PWD jax.sif bash -c '{RUN}'",
        ],
        [
            f"apptainer exec --nv jax.sif {RUN}",
            f"singularity exec --rocm jax.sif {RUN}",
            f"export APPTAINER_NV=1\napptainer exec jax.sif {RUN}",
            f"apptainer exec $OPTIONS jax.sif {RUN}",
        ],
    ),
    "cuda-libs-shadowed": (
        "-G 1",
        [
            f'export LD_LIBRARY_PATH="$CUDA_HOME/lib64:${{LD_LIBRARY_PATH}}"\n{RUN}',
            f"LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/opt/cudnn/lib srun {RUN}",
        ],
        [
            f"module load cuda/12.8\n{RUN}",
            f"export LD_LIBRARY_PATH=/opt/cuda/lib64\nenv -u LD_LIBRARY_PATH {RUN}",
            f"export LD_LIBRARY_PATH=/opt/cuda/lib64\nunset LD_LIBRARY_PATH\n{RUN}",
            f"export LD_LIBRARY_PATH=$HOME/lib:$LD_LIBRARY_PATH\n{RUN}",
        ],
    ),
    "platform-forced": (
        "--gres=gpu:1",
        [
            f"JAX_PLATFORMS=cpu {RUN}",
            f'export JAX_PLATFORM_NAME="cpu"\nsrun {RUN}',
            f"srun env JAX_PLATFORMS='cpu' {RUN}",
        ],
        [
            f"export JAX_PLATFORMS=cuda,cpu\n{RUN}",
            f"JAX_PLATFORMS=cpu python prepare.py\n{RUN}",
            f"if ! nvidia-smi; then export JAX_PLATFORMS=cpu; fi\n{RUN}",
        ],
    ),
    "job-log-path": (
        "",
        [
            "#SBATCH -e out/%j.err",
            "#SBATCH -o ~/a.log",
            "#SBATCH -D ~/work",
            "#SBATCH -o /a/b/log\nmkdir /a/b",
        ],
        ["#SBATCH -o existing/%j.out", "#SBATCH -o /scratch/%u/%j.out", "#SBATCH -o ./%j.out"],
    ),
    "task-rank-lost": (
        "-N 2",
        [
            "srun python joined.py --rank=${SLURM_NODEID}",
            "export RANK=$SLURM_PROCID\nsrun python joined.py",
            'srun bash -c "python joined.py $SLURM_PROCID"',
        ],
        [
            "srun bash -c 'python joined.py $SLURM_PROCID'",
            r'srun sh -c "python joined.py \$SLURM_PROCID"',
        ],
    ),
    "job-signal-lost": (
        "--signal=B:SIGUSR1@90",
        [
            RUN,
            f"trap 'echo bye' TERM\nsrun {RUN} &\nwait $!",
            f"trap 'kill -USR1 $pid' USR1\nsrun {RUN}",
            f"#SBATCH --signal=USR1@60\n{RUN}",
        ],
        [
            f"trap 'kill -USR1 $pid' SIGUSR1\nsrun {RUN} &\npid=$!\nwait $pid",
            f"trap 'touch stop' USR1\nsrun {RUN} --stop-file stop &\n"
            "while kill -0 $! 2> /dev/null; do wait $! || true; done\nwait $!",
            f"exec {RUN}",
            f"#SBATCH --signal=USR1@60\nsrun {RUN}",
        ],
    ),
    "job-failure-hidden": (
        "",
        [
            f"set -e\nsrun {RUN} 2>&1 | tee -a log",
            f"{RUN} |& grep loss",
            f"{{ {RUN}; }} |\n tee log",
        ],
        [
            f"set -euo pipefail\n{RUN} | tee log",
            f"{RUN} | tee log\nexit ${{PIPESTATUS[0]}}",
            f"{RUN} > >(tee log)",
            f"pip freeze | tee log\necho 1 | {RUN}",
        ],
    ),
    "gpu-shared": (
        "-G 1\n# runjax: ignore job-failure-hidden",
        [
            f"for s in 0 1 2; do\n  {RUN} $s &\ndone\nwait",
            f"{RUN} 0 &\n{RUN} 1\nwait",
            f"seq 8 | xargs -P 4 -n 1 {RUN}",
            f"export XLA_PYTHON_CLIENT_MEM_FRACTION=.9\n{RUN} & {RUN} & wait",
        ],
        [
            f"export XLA_PYTHON_CLIENT_PREALLOCATE=false\n{RUN} & {RUN} & wait",
            f"export XLA_PYTHON_CLIENT_MEM_FRACTION=0.45\n{RUN} & {RUN} & wait",
            f"for s in 0 1 2; do {RUN} $s; done",
            f"{RUN} & wait\n{RUN} & wait",
            f"#SBATCH -G 2\nfor g in 0 1; do CUDA_VISIBLE_DEVICES=$g {RUN} & done; wait",
        ],
    ),
    "gpu-too-few-cores": (
        "",
        ["#SBATCH -c1 -G4", "#SBATCH -c 2 --gpus-per-node=a100:8"],
        ["#SBATCH -c 8 -G 4"],
    ),
    "node-underused": (
        "--exclusive",
        ["#SBATCH -G 1", "#SBATCH --gpus-per-node=h100:1"],
        [
            "#SBATCH --gres=gpu:4",
            "#SBATCH -G 1 --exclusive=user",
            "#SBATCH -G 1\n# runjax: ignore node-underused",
        ],
    ),
    "conda-not-initialized": (
        "",
        ["conda init\nconda activate jax", "micromamba activate jax", "ml gcc\nconda activate jax"],
        [
            'eval "$(conda shell.bash hook)"\nconda activate jax',
            "source ~/miniforge3/etc/profile.d/conda.sh\nconda activate jax",
            f"conda run -n jax {RUN}",
            "module load miniconda/3\nconda activate jax",
        ],
    ),
    "script-characters": (
        "",
        [
            f"{RUN} {DASH}seed 1",
            f"{RUN}{NBSP}--seed 1",
            f"{RUN} \\\n{NBSP} --seed 1",
            f"{RUN} --name {OPEN}a b{CLOSE}",
            "export\N{ZERO WIDTH SPACE} A=1",
        ],
        [
            f"echo done {DASH} at last  # {OPEN}yes{CLOSE}",
            f'{RUN} "a{NBSP}b" résumé.txt',
            f"{RUN} --name \u0645\u06cc\u200c\u0631\u0648\u0645 \u5c71\u7530\u3000\u592a\u90ce",
        ],
    ),
    "slurm-directive": (
        "",
        [
            f"#SBATCH --nodes{NBSP}2",
            f"#SBATCH --mem=4G{NBSP}",
            f"#SBATCH -{DASH}nodes=2",
            '#SBATCH -J "my job',
            "#SBATCH -a 1:10",
            "#SBATCH --array=10-1",
            "#SBATCH --mail-type=END,DONE",
            "#SBATCH --signal=USR1@5m",
            "#SBATCH -d after_ok:12",
            "#SBATCH --begin=now+1h",
            "#SBATCH --memory=4G",
            "#SBATCH --exclusive --oversubscribe",
        ],
        [
            "#SBATCH -J \"bob's\"  # it's fine",
            "#SBATCH -a 0-99:2%10 --mail-type=begin,END --signal=R:10",
            "#SBATCH -d afterok:1:2,singleton -b 2030-01-31T16:00",
            "#SBATCH --container-mounts=/a:/a --container-type=x",
        ],
    ),
    "distributed-no-launcher": (
        "-N 2",
        [
            "env A=1 nice -n 5 timeout -s INT 1h python3 -u joined.py",
            "/usr/bin/time -v ~/envs/jax/bin/python joined.py",
            "uv run --no-sync joined.py",
            "conda run -n python3 python joined.py",
            "apptainer exec jax.sif python -m joined",
            'CMD="python joined.py"\n$CMD',
            'cmd=(python joined.py)\n"${cmd[@]}"',
            "$PYTHON joined.py",
            "x=$(( (1 << n) + 1 ))\npython joined.py",
            "run() { python joined.py; }\nrun",
            "case $1 in\n  a) python joined.py;;\nesac",
            "#SBATCH --ntasks-per-node=1\npython hello.py",
        ],
        [
            "timeout 1h srun uv run python -m joined",
            'each() { srun "$@"; }\neach python joined.py',
            'function run {\n  python joined.py\n}\nexport -f run\nsrun bash -lc "run"',
            "mpirun python joined.py",
            "srun python hello.py",
            "#SBATCH -N 1\npython hello.py",
        ],
    ),
    "slurm-one-gpu-visible": (
        "-N 2 --gpus-per-node=4",
        ["srun python hello.py", "JAX_LOCAL_DEVICE_IDS=0,1 srun python joined.py"],
        ["srun --ntasks-per-node=4 python hello.py", "#SBATCH -N 1\nsrun python hello.py"],
    ),
    "tasks-not-cores": ("-G 1 -n 4", [RUN, f"srun {RUN}"], [f"#SBATCH -n 1 -c 4\n{RUN}"]),
    "jax-missing": ("--export=NONE", [f"srun {RUN}"], [f"srun --export=ALL {RUN}", RUN]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "existing").mkdir()
    (folder / "plain.py").write_text("import jax\n")
    (folder / "joined.py").write_text("import jax\njax.distributed.initialize()\n")
    (folder / "hello.py").write_text((HERE.parents[2] / "docs/examples/hello.py").read_text())
    return folder


@pytest.fixture
def findings(folder):
    def run(options, commands, profile=GENERIC, first="#!/bin/bash"):
        text = f"{first}\n#SBATCH -t 30 {options}\n{commands}\n"
        return check(text.encode(), profile, folder)

    return run


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["name"])
def test_each_sample(folder, sample):
    found = check(sample["script"].encode(), load_profile(sample["cluster"]), folder)
    assert bool(found) == (sample["expect"] == "flag"), sample["why"]


@pytest.mark.parametrize("kind", FAULTS)
def test_each_spelling_is_found_and_each_twin_is_not(findings, kind):
    options, faulty, correct = FAULTS[kind]
    found = {text: {each.kind for each in findings(options, text)} for text in [*faulty, *correct]}
    assert found == {text: {kind} for text in faulty} | {text: set() for text in correct}


@pytest.mark.parametrize(
    ("first", "kind"),
    [
        *((line, "script-shebang") for line in ("#!bash", "#!/bin/bsh", "#!/user/bin/env bash")),
        *((line, "script-shebang") for line in (f"#!/bin/bash{NBSP}", "#!/usr/bin/env bash -l")),
        *((line, "script-not-bash") for line in ("#!/bin/sh -e", "#!/usr/bin/env sh")),
        *((line, None) for line in ("#! /bin/bash -l", "#!/usr/bin/env bash", "#!/opt/bin/zsh")),
    ],
)
def test_the_first_line(findings, first, kind):
    found = findings("", "source venv/bin/activate", first=first)
    assert [each.kind for each in found] == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("commands", "is_found"),
    [
        ("export HF_HUB_OFFLINE=1\ntimeout 60 curl -O https://example.org/a", True),
        (
            'export https_proxy=http://p:1\nunset https_proxy\nU=https://example.org\nwget "$U"',
            True,
        ),
        ("apptainer pull docker://python:3", True),
        ("export https_proxy=http://p:1\nwget https://example.org/a\nunset https_proxy", False),
        ("module load httpproxy\nwget https://example.org/a", False),
    ],
)
def test_only_a_proxy_that_is_set_excuses_a_download(findings, commands, is_found):
    found = findings("-A a", commands, load_profile("narval"))
    assert [each.kind for each in found] == (["no-internet"] if is_found else [])


def test_an_index_without_an_array_is_reported(findings):
    assert [each.kind for each in findings("", f"{RUN} $SLURM_ARRAY_TASK_ID")] == [
        "array-index-lost"
    ]
    assert findings("", f"{RUN} ${{SLURM_ARRAY_TASK_ID:-0}}") == []


def test_a_fix_suits_what_was_meant(findings):
    for program in ("plain.py", "joined.py"):
        (found,) = findings("-n 4 -G 1", f"python {program}")
        assert "--cpus-per-task=4" in found.fix and "srun" not in found.fix
    (found,) = findings("-A a", "pip download jax", load_profile("narval"))
    assert "login node" in found.fix and "--no-index" not in found.fix


@pytest.mark.parametrize(
    ("slurm", "partition", "faulty", "correct", "kind"),
    [
        ({"needs_qos": True}, {}, "", "-q normal", "slurm-policy"),
        ({"needs_constraint": True}, {"constraint": "gpu"}, "", "-C gpu", "slurm-policy"),
        ({}, {"max_hours": None, "max_minutes": 45}, "-t 46", "-t 45", "slurm-limit"),
        ({}, {"max_nodes": 1}, "-N 2", "-N 1", "slurm-limit"),
        ({}, {"all_gpus": True}, "-G 1", "-G 2", "slurm-gres"),
        ({"gpu_option": "none"}, {}, "-G 2", "", "slurm-gres"),
        ({}, {}, "--gres=gpu:2 --gpus-per-node=2", "-G 2", "slurm-gres"),
    ],
)
def test_a_profiles_keys_are_followed(findings, slurm, partition, faulty, correct, kind):
    course = load_profile("course")
    partitions = (replace(course.gpu_partition, **partition),)
    profile = replace(course, slurm=replace(course.slurm, partitions=partitions, **slurm))
    assert [each.kind for each in findings(faulty, "true", profile)] == [kind]
    assert findings(correct, "true", profile) == []


@pytest.mark.parametrize(
    ("cluster", "kinds"), [("juwels-booster", ["node-underused"]), ("roihu", []), ("trillium", [])]
)
def test_one_gpu_is_a_waste_only_where_nodes_come_whole(findings, cluster, kinds):
    found = findings("-A a --gres=gpu:1", "true", replace_partitions_by_the_gpu_one(cluster))
    assert [each.kind for each in found] == kinds


def replace_partitions_by_the_gpu_one(cluster):
    profile = load_profile(cluster)
    slurm = replace(profile.slurm, partitions=(profile.gpu_partition,), more_partitions=False)
    return replace(profile, slurm=slurm)


def test_several_files_are_checked_even_if_one_is_missing(tmp_path, capsys):
    good, bad = tmp_path / "good.sh", tmp_path / "bad.sh"
    good.write_text("#!/bin/bash\n")
    bad.write_text("true\n")
    assert main(["check", str(good), str(bad), "--json"]) == 1
    assert [f["file"] for f in json.loads(capsys.readouterr().out)["findings"]] == [str(bad)]
    assert main(["check", str(tmp_path / "none.sh"), str(bad)]) == 2
    printed = capsys.readouterr()
    assert "none.sh" in printed.err and f"==> {bad} <==\nerror" in printed.out
