"""The options that report suggests, and the command that reruns an array's tasks."""

import pytest

G = 2**30
HOUR = 3600


def test_a_job_that_completed_with_room_to_spare_gets_lower_limits(slurm):
    slurm.add(seconds=1000)
    assert slurm.report().options == ["--time=0:25:00", "--mem=3G"]


@pytest.mark.parametrize(
    ("state", "why"),
    [
        ("FAILED", "stopped early"),
        ("CANCELLED", "stopped early"),
        ("NODE_FAIL", "stopped early"),
        ("RUNNING", "has not ended"),
    ],
)
def test_nothing_is_lowered_unless_every_task_completed(slurm, state, why):
    slurm.script("--time=1:00:00 --mem=16G")
    for index in range(4):
        large = {"state": state, "seconds": 3000, "peak": int(13.4 * G)} if index > 1 else {}
        slurm.add(f"7_{index}", given="cpu=2,mem=16G,node=1", **large)
    found = slurm.report()
    assert found.options == []
    assert why in found.notes and why in " ".join(slurm.text().split())


def test_a_task_that_timed_out_raises_only_the_time(slurm):
    slurm.add("7_0")
    slurm.add("7_1", "TIMEOUT", seconds=HOUR + 20, peak=7 * G)
    found = slurm.report()
    assert found.options == ["--time=2:00:00"]
    assert found.resubmit == "sbatch --array=1 --time=2:00:00 job.sh"


@pytest.mark.parametrize("log", ["ModuleNotFoundError: No module named 'jax'\n", "MemoryError\n"])
def test_an_error_that_the_script_hid_changes_no_limit(slurm, log):
    slurm.add(log=log)
    found = slurm.report()
    assert found.options == [] and "had an error" in found.notes


def test_memory_is_not_raised_for_a_kill_that_may_have_another_cause(slurm):
    slurm.add(state="FAILED", log="job.sh: line 9: 4242 Killed python train.py\n")
    found = slurm.report()
    assert "host-oom" in found.kinds and found.options == []


def test_the_last_attempt_of_a_requeued_job_is_not_taken_for_all_its_work(slurm):
    slurm.add(state="REQUEUED", seconds=3400, peak=7 * G)
    slurm.add(state="PREEMPTED", seconds=2000)
    slurm.add(seconds=170)
    found = slurm.report()
    assert (found.options, found.restarts, found.usage["seconds"]) == ([], 2, 170)
    assert "It was requeued 2 times." in slurm.text()


def test_a_requeue_is_seen_without_accounting(slurm):
    slurm.add(seconds=170)
    slurm.enqueue("COMPLETED", RestartCnt=3)
    slurm.attempts.clear()
    found = slurm.report()
    assert (found.options, found.restarts) == ([], 3)


@pytest.mark.parametrize("other", [{"User": "bob"}, {"JobName": "old"}])
def test_an_older_job_with_the_same_number_is_no_attempt(slurm, other):
    slurm.add(state="FAILED", **other)
    slurm.add()
    found = slurm.report()
    assert (found.options, found.restarts) == (["--time=0:15:00", "--mem=3G"], 0)


@pytest.mark.parametrize("option", ["--signal=USR1@180", "--dependency=singleton", "--time-min=10"])
def test_a_job_that_may_do_only_part_of_the_work_keeps_its_limits(slurm, option):
    slurm.script(f"--time=1:00:00 --mem=8G {option}")
    slurm.add(seconds=170)
    found = slurm.report()
    assert found.options == [] and option.partition("=")[0] in found.notes


def test_a_script_that_submits_its_successor_keeps_its_limits(slurm):
    slurm.script("--time=1:00:00 --mem=8G", "[ -e finished ] || sbatch job.sh")
    slurm.add(seconds=170)
    found = slurm.report()
    assert found.options == [] and "submits or requeues" in found.notes


@pytest.mark.parametrize(("job", "typed"), [("7_2", ""), ("7", "--array=2")])
def test_an_array_is_not_sized_by_some_of_its_tasks(slurm, job, typed):
    slurm.script("--time=1:00:00 --mem=8G --array=0-3")
    slurm.add("7_2", SubmitLine=f"sbatch {typed} job.sh")
    slurm.job = job
    found = slurm.report()
    assert found.options == [] and "other tasks may need more" in found.notes


def test_nothing_is_lowered_without_the_script(slurm):
    slurm.add(SubmitLine="sbatch --time=60 --mem=8G gone.sh")
    found = slurm.report()
    assert found.options == [] and "script cannot be read" in found.notes


@pytest.mark.parametrize(
    ("state", "per_core", "peak", "advice"),
    [("COMPLETED", 8, 20, "3900M"), ("OUT_OF_MEMORY", 4, 32, "8G")],
)
def test_memory_per_core_is_not_shared_with_unused_threads(slurm, state, per_core, peak, advice):
    slurm.script(f"--cpus-per-task=8 --hint=nomultithread --mem-per-cpu={per_core}G")
    memory = f"mem={8 * per_core}G,node=1"
    given, asked = f"cpu=16,{memory}", f"cpu=8,{memory}"
    slurm.add(state=state, peak=peak * G, usage="cpu=01:15:12", given=given, asked=asked)
    assert slurm.report().options == [f"--mem-per-cpu={advice}"]
    assert "7.5 on average (94%)" in slurm.text()


def test_memory_per_core_is_right_where_slurm_traded_it_for_more_cores(slurm):
    slurm.script("--mem-per-cpu=16G")  # above MaxMemPerCPU, which is 4G here
    slurm.add(peak=6 * G, given="cpu=4,mem=16G,node=1")
    assert slurm.report().options == ["--mem-per-cpu=9G"]


@pytest.mark.parametrize("state", ["COMPLETED", "OUT_OF_MEMORY"])
@pytest.mark.parametrize(
    ("options", "given", "asked", "sharing"),
    [
        ("--cpus-per-task=96", "cpu=96,mem=745G,gres/gpu=4", "cpu=96", "NO"),
        ("--cpus-per-task=72", "cpu=72,mem=212G,gres/gpu=1", "cpu=72", "NO"),
        ("--exclusive --mem=16G", "cpu=8,mem=16G", "cpu=8", "NO"),
        ("--mem=0", "cpu=8,mem=16G", "cpu=8", "NO"),
        ("--mem=16G", "cpu=64,mem=16G", "cpu=1", "NO"),
        ("--mem=16G", "cpu=8,mem=16G", "cpu=8", "EXCLUSIVE"),
    ],
)
def test_whole_nodes_get_no_option_for_memory(slurm, state, options, given, asked, sharing):
    slurm.script(f"--time=1:00:00 {options}")
    slurm.partitions = f"main*|1-00:00:00|2000000|{sharing}\n"
    slurm.add("7_0", state, given=given, asked=asked, usage="cpu=00:10:00")
    found = slurm.report()
    assert found.options == (["--time=0:15:00"] if state == "COMPLETED" else [])
    assert found.resubmit == (None if state == "COMPLETED" else "sbatch --array=0 job.sh")
    assert found.next_time_notes


def test_a_job_with_the_default_memory_gets_an_option_only_if_it_ran_out(slurm):
    slurm.script("")
    slurm.add(given="cpu=2,mem=8G")
    assert slurm.report().options == []
    slurm.forget()
    slurm.add(state="OUT_OF_MEMORY", given="cpu=2,mem=512M", peak=G // 2)
    assert slurm.report().options == ["--mem=1G"]


@pytest.mark.parametrize(
    ("limit", "used", "advice"),
    [(24 * 60, 20 * 60, []), (120, 100, []), (15, 1, []), (60, 1, ["--time=0:15:00"])],
)
def test_a_time_that_was_enough_is_never_raised_or_made_too_short(slurm, limit, used, advice):
    slurm.script(f"--time={limit}")
    slurm.add(limit=60 * limit, seconds=60 * used)
    assert slurm.report().options == advice


@pytest.mark.parametrize(
    ("partitions", "advice"),
    [
        ("main*|1:30:00|9000|NO\nlong|7-00:00:00|9000|NO", ["--time=1:30:00"]),
        ("main*|1:00:00|9000|NO", []),
        ("main*|infinite|9000|NO", ["--time=2:00:00"]),
        # The job named no partition and is not in the default one, so the centre chooses.
        ("main|1:00:00|9000|NO\nlong*|7-00:00:00|9000|NO", ["--time=2:00:00"]),
    ],
)
def test_more_time_stays_within_the_partitions_limit(slurm, partitions, advice):
    slurm.partitions = partitions
    slurm.add(state="TIMEOUT", seconds=HOUR + 20)
    found = slurm.report()
    assert found.options == advice
    assert ("--test-only" if advice else "allows at most 1:00:00") in found.notes


def test_more_memory_than_a_node_has_is_not_suggested(slurm):
    slurm.partitions = "main*|1:00:00|15360|NO"
    slurm.add(state="OUT_OF_MEMORY")
    found = slurm.report()
    assert found.options == [] and "the largest node has 15.0G" in found.notes


def test_a_timeout_long_before_the_limit_does_not_raise_it(slurm):
    slurm.add(state="TIMEOUT", seconds=600)  # as at the end of a reservation
    assert slurm.report().options == []


def test_a_script_that_was_raised_since_is_not_lowered_again(slurm):
    slurm.script("--time=5:00:00 --mem=64G")
    slurm.add("7_0", "TIMEOUT", seconds=HOUR)
    slurm.add("7_1", "OUT_OF_MEMORY")
    found = slurm.report()
    assert (found.options, found.resubmit) == ([], "sbatch --array=0-1 job.sh")


def test_a_peak_near_the_limit_may_be_the_file_cache(slurm):
    slurm.script("--mem=192G")
    slurm.add(peak=191 * G, given="cpu=2,mem=192G")
    found = slurm.report()
    assert found.options == [] and "file cache" in found.notes


@pytest.mark.parametrize("gpus", ["", ",gres/gpu=1"])
def test_cores_are_never_cut(slurm, gpus):
    slurm.script("--time=1:00:00 --cpus-per-task=12")
    slurm.add(given=f"cpu=12,mem=8G{gpus}", usage="cpu=00:10:00")
    assert slurm.report().options == ["--time=0:15:00"]


def test_memory_is_lowered_only_where_the_peak_is_known(slurm):
    slurm.script("--mem=8G")
    unknown = {
        "this short": {"seconds": 20},
        "fullest node": {"given": "cpu=2,mem=16G,node=2"},
        "no reliable figure": {"steps": [slurm.step("batch"), slurm.step("0", "RUNNING")]},
    }
    for why, job in unknown.items():
        slurm.forget()
        slurm.add(**job)
        found = slurm.report()
        assert found.options == [] and why in found.notes


def test_the_script_and_its_srun_may_have_peaked_together(slurm):
    slurm.add(steps=[slurm.step("batch", peak=2 * G), slurm.step("0", peak=2 * G)])
    assert slurm.report().options == ["--time=0:15:00", "--mem=6G"]


def test_an_option_from_the_command_line_has_to_be_changed_there(slurm):
    slurm.add(SubmitLine="sbatch -t 60 job.sh")
    assert "You gave --time on the command line" in slurm.report().notes


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("srun python -u -m submitit.core._submit logs", "uses submitit"),
        ("python shard.py --of $SLURM_ARRAY_TASK_COUNT", "uses SLURM_ARRAY_TASK_COUNT"),
        (None, "cannot be read"),
    ],
)
def test_no_rerun_is_offered_where_it_would_not_do_the_same_work(slurm, body, why):
    slurm.script("--array=0-1", body or "")
    if body is None:
        (slurm.folder / "job.sh").unlink()
    slurm.add("7_0")
    slurm.add("7_1", "FAILED")
    found = slurm.report()
    assert found.resubmit is None and why in found.notes
