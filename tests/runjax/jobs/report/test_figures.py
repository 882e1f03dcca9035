"""The figures and causes that report takes from Slurm's records and from logs."""

import shlex

import pytest

from runjax.jobs.report.waiting import wait_of

G = 2**30
NO_JAX = "ModuleNotFoundError: No module named 'jax'\n"


def test_steps_that_ran_together_are_added_up(slurm):
    batch = slurm.step("batch")
    slurm.add(steps=[batch, slurm.step("0", peak=2 * G), slurm.step("1")])
    assert slurm.report().usage["peak_memory_per_node"] == 3 * G
    slurm.forget()
    slurm.add(steps=[batch, slurm.step("0", end=300, peak=2 * G), slurm.step("1", start=300)])
    assert slurm.report().usage["peak_memory_per_node"] == 2 * G


def test_memory_is_for_one_node(slurm):
    step = slurm.step("0", peak=3 * G, usage="mem=12G", NNodes=2, NTasks=4)
    slurm.add(steps=[step], given="cpu=4,mem=16G,node=2")
    usage = slurm.report().usage
    assert (usage["memory_per_node"], usage["peak_memory_per_node"]) == (8 * G, 6 * G)


@pytest.mark.parametrize("state", ["OUT_OF_MEMORY", "FAILED", "COMPLETED"])
def test_a_step_that_a_control_group_killed_doubles_the_memory(slurm, state):
    slurm.script("--mem-per-cpu=4G")
    slurm.add(state=state, steps=[slurm.step("0", "OUT_OF_MEMORY")])
    found = slurm.report()
    assert (found.kinds, found.options) == (["host-oom"], ["--mem-per-cpu=8G"])


@pytest.mark.parametrize(("total", "kinds"), [(200, []), (10, ["gpu-idle"])])
def test_gpu_figures_are_for_one_gpu(slurm, total, kinds):
    slurm.add(given="cpu=2,mem=8G,gres/gpu=2", usage=f"gres/gpuutil={total},gres/gpumem=60G")
    assert f"{total // 2}% utilisation at the peak, 30.0G reserved" in slurm.text()
    assert slurm.report().kinds == kinds


@pytest.mark.parametrize(
    ("model", "percent", "memory", "doubt"),
    [
        ("a100:", 0, "30G", ""),
        ("a100_1g.10gb:", 0, "7G", "slice of a GPU"),
        ("mi250:", 20, "30G", "AMD"),
        ("", 0, "7G", "or that Slurm cannot measure"),
        ("a100:", 0, "0", "or that Slurm cannot measure"),
    ],
)
def test_a_gpu_is_called_idle_only_on_evidence(slurm, model, percent, memory, doubt):
    slurm.script(f"--gpus-per-node={model}1")
    slurm.add(given="cpu=2,mem=8G,gres/gpu=1", usage=f"gres/gpuutil={percent},gres/gpumem={memory}")
    found = slurm.report()
    assert found.kinds == ([] if doubt else ["gpu-idle"])
    assert doubt in found.notes


@pytest.mark.parametrize("highest", [98, 5])
def test_a_running_job_is_not_judged_by_its_latest_sample(slurm, highest):
    slurm.add(state="RUNNING", given="cpu=2,mem=8G,gres/gpu=1,gres/gpu:a100=1", steps=[])
    slurm.enqueue("RUNNING")
    now, peaks = "gres/gpuutil=0,gres/gpumem=30G", f"gres/gpuutil={highest}"
    slurm.running = [{"JobID": "7.0", "TRESUsageInTot": now, "TRESUsageInMax": peaks}]
    found = slurm.report()
    assert (found.kinds, found.usage["peak_gpu_percent"]) == ([], highest)


@pytest.mark.parametrize(("seconds", "kind"), [(0, "job-never-starts"), (600, "time-limit")])
def test_a_missed_deadline_is_no_reason_for_more_time(slurm, seconds, kind):
    slurm.add(state="DEADLINE", seconds=seconds)
    found = slurm.report()
    assert (found.kinds, found.options) == ([kind], [])
    assert "later --deadline" in found.findings[0]["fix"]
    assert "time limit" not in slurm.text()


def test_every_task_of_an_array_is_examined(slurm):
    for index in range(100):
        log = NO_JAX if index < 60 else "slurmstepd: error: Exceeded job memory limit\n"
        slurm.add(f"7_{index}", "FAILED", log=log)
    found = slurm.report()
    assert (found.kinds, found.options) == (["jax-missing", "host-oom"], ["--mem=16G"])
    assert found.findings[1]["summary"].startswith("Task 60:")
    assert found.findings[1]["summary"].endswith(": 61-99.")


def test_a_cause_in_the_middle_of_a_large_log_is_found(slurm):
    filler = "step 1, loss 0.5\n" * 180_000
    slurm.add(state="FAILED", log=filler + NO_JAX + filler)
    found = slurm.report()
    assert (found.kinds, found.findings[0]["line"]) == (["jax-missing"], 180_001)
    assert found.unknown == []


def test_it_says_which_logs_it_read_in_part_or_not_at_all(slurm, monkeypatch):
    monkeypatch.setattr("runjax.jobs.report.logs.BUDGET", 10_000)
    filler = "step 1, loss 0.5\n" * 1000
    slurm.add("7_0", "FAILED", log=filler + NO_JAX + filler)
    slurm.add("7_1", "FAILED", log=NO_JAX)
    slurm.add("7_2", "FAILED")
    found = slurm.report()
    assert found.kinds == ["job-failed", "jax-missing"]
    assert f"Only the start and the end of {slurm.folder}/slurm-7_0.out were read." in found.notes
    assert f"1 of 3 logs were not read: {slurm.folder}/slurm-7_2.out is missing" in found.notes


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("%A_%a.log", "7_4294967294.log"),
        ("%b-%r.log", "4-0.log"),
        ("%N-%j.log", "n1-7.log"),
        ("%S.log", "s8FSV4H1TC0V00.log"),
    ],
)
def test_a_logs_name_is_filled_in_as_slurm_does(slurm, pattern, name):
    slurm.script(f"--output={pattern}")
    (slurm.folder / name).write_text(NO_JAX)
    slurm.add(state="FAILED", NodeList="n1")
    found = slurm.report()
    assert (found.logs, found.kinds) == ([str(slurm.folder / name)], ["jax-missing"])


@pytest.mark.parametrize(
    ("reason", "will_start"),
    [
        ("ReqNodeNotAvail, Reserved for maintenance", True),
        ("ReqNodeNotAvail, UnavailableNodes:n1", None),
        ("QOSMaxJobsPerUserLimit", None),
        ("QOSMaxNodePerUserLimit", None),
        ("AssocGrpCPURunMinutesLimit", None),
        ("AssocGrpBillingMinutes", False),
        ("QOSMaxWallDurationPerJobLimit", False),
        ("QOSMaxGRESPerJob", False),
        ("launch failed requeued held", False),
        ("job requeued in held state", False),
        ("job requeued in special exit state", False),
        ("Reservation", None),
        ("Reservation course was deleted", False),
        ("Reservation course is invalid", False),
    ],
)
def test_a_limit_that_lifts_is_told_from_one_that_stays(reason, will_start):
    wait = wait_of("7", reason)
    assert wait.will_start is will_start and "does not know" not in wait.meaning


@pytest.mark.parametrize("state", ["RESV_DEL_HOLD", "REQUEUE_HOLD", "SPECIAL_EXIT"])
def test_a_state_that_is_a_hold_needs_action_whatever_the_reason(slurm, state):
    slurm.add(state="PENDING", seconds=0)
    slurm.enqueue(state, Reason="BeginTime")
    assert slurm.report().kinds == ["job-never-starts"]
    assert "is waiting" in slurm.text() and "Waiting will not help." in slurm.text()


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("job.sh --api-key s3cr3t --lr 1", ["job.sh", "--api-key", "***", "--lr", "1"]),
        ("--export=ALL,MY_TOKEN=s3cr3t,N=1 job.sh", ["--export=ALL,MY_TOKEN=***,N=1", "job.sh"]),
        ("--wrap wandb login s3cr3t; python a.py", ["--wrap=wandb login ***; python a.py"]),
        ("--wrap a --password 's3cr3t x' b", ["--wrap=a --password '***' b"]),
        ("job.sh from-the-s3cr3t-variable", ["job.sh", "***"]),
    ],
)
def test_secrets_are_masked_everywhere_and_the_command_says_so(slurm, monkeypatch, typed, words):
    monkeypatch.setenv("WANDB_API_KEY", "from-the-s3cr3t-variable")
    log = "+ wandb login s3cr3t\n+ a --password s3cr3t\n+ a from-the-s3cr3t-variable\n"
    slurm.add("7_0", "FAILED", SubmitLine=f"sbatch {typed}", JobName="token=s3cr3t", log=log)
    assert "s3cr3t" not in slurm.text() + slurm.text("--json")
    found = slurm.report()
    assert found.resubmit == shlex.join(["sbatch", "--array=0", *words])
    assert "Put the real values back" in found.notes


def test_a_command_without_secrets_is_left_as_it_was(slurm):
    command = "job.sh --tokenizer gpt2 --max-tokens 512 --rng-key 0 --passes 3"
    slurm.add("7_0", "FAILED", SubmitLine=f"sbatch {command}")
    found = slurm.report()
    assert found.resubmit == f"sbatch --array=0 {command}" and "Secrets" not in found.notes
