"""A mock of Slurm's programs, for histories that the practice cluster cannot give.

It prints the fields that it is asked for, as Slurm's manuals and source describe them.
"""

import contextlib
import io
import json
import subprocess
import types

import pytest

from runjax.cli import main

G = 2**30
SCRIPT = "#!/bin/bash\n{}\nsrun python train.py\n"


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class MockSlurm:
    def __init__(self, folder):
        self.folder, self.job = folder, "7"
        self.script("--time=1:00:00 --mem=8G")
        self.forget()

    def forget(self):
        self.attempts, self.queue, self.running, self.partitions = [], [], [], ""

    def script(self, options, body=""):
        lines = [f"#SBATCH {option}" for option in options.split()]
        (self.folder / "job.sh").write_text(SCRIPT.format("\n".join([*lines, body])))

    def add(self, job="7", state="COMPLETED", *, seconds=600, limit=3600, peak=2 * G, **more):
        """One attempt. ``peak`` is its srun's, unless ``steps`` lists other ones."""
        number = str(100 + int(job[2:])) if "_" in job else job
        given = more.pop("given", "cpu=2,mem=8G,node=1")
        steps = more.pop("steps", None)
        if steps is None:
            how = "CANCELLED" if state in ("TIMEOUT", "REQUEUED") else state
            usage = f"mem={peak},{more.pop('usage', '')}"
            steps = [self.step("0", how, end=seconds, usage=usage, peak=peak)] if seconds else []
        if log := more.pop("log", None):
            (self.folder / f"slurm-{job}.out").write_text(log)
        row = {
            "JobID": job,
            "JobIDRaw": number,
            "JobName": "train",
            "User": "ada",
            "State": state,
            "ExitCode": "1:0" if state == "FAILED" else "0:0",
            "Submit": 1000 + len(self.attempts),
            "ElapsedRaw": seconds,
            "Timelimit": clock(limit),
            "AllocTRES": given,
            "ReqTRES": more.pop("asked", given),
            "WorkDir": self.folder,
            "SubmitLine": "sbatch job.sh",
            "Partition": "main",
        }
        self.attempts.append((row | more, steps))

    @staticmethod
    def step(name, state="COMPLETED", *, start=0, end=600, peak=G, usage="", **more):
        row = {"State": state, "Start": start, "End": end, "NNodes": 1, "NTasks": 1}
        return name, row | {"MaxRSS": peak, "TRESUsageInTot": usage or f"mem={peak}"} | more

    def enqueue(self, state, **more):
        """Let squeue list the newest attempt too."""
        row = self.attempts[-1][0]
        queued = {
            "JobArrayID": row["JobID"],
            "JobID": row["JobIDRaw"],
            "Name": row["JobName"],
            "UserName": row["User"],
            "State": state,
            "TimeUsed": clock(row["ElapsedRaw"]),
            "TimeLimit": row["Timelimit"],
            "tres-alloc": row["AllocTRES"],
            "WorkDir": self.folder,
            "Command": self.folder / "job.sh",
            "Partition": row["Partition"],
        }
        self.queue.append(queued | more)

    def run(self, command, **_):
        program, options = command[0], dict(word.partition("=")[::2] for word in command[1:])
        if program == "sinfo":
            return subprocess.CompletedProcess(command, 0, self.partitions, "")
        rows = {"squeue": self.queue, "sstat": self.running}.get(program)
        if program == "sacct":
            last = {row["JobID"]: (row, steps) for row, steps in self.attempts}
            rows = []
            for row, steps in self.attempts if "--duplicates" in options else last.values():
                rows += [row, *(step | {"JobID": f"{row['JobID']}.{n}"} for n, step in steps)]
        fields = options.get("--format", options.get("--Format")).split(",")
        names = [name.partition(":")[0] for name in fields]
        end = "|" if program == "sstat" else "\x1f"
        lines = ["".join(f"{row.get(name, '')}{end}" for name in names) for row in rows]
        return subprocess.CompletedProcess(command, 0, "\n".join(lines), "")

    def text(self, *options):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert main(["report", self.job, *options]) in (0, 1)
        return out.getvalue()

    def report(self):
        """The JSON, with ``options``, ``kinds`` and ``notes`` in a form that is easy to compare."""
        found = types.SimpleNamespace(**json.loads(self.text("--json")))
        found.options = [line.removeprefix("#SBATCH ") for line in found.next_time]
        found.kinds = [each["kind"] for each in found.findings]
        found.notes = " ".join([*found.next_time_notes, *found.unknown])
        return found


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    mock = MockSlurm(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "run", mock.run)
    monkeypatch.setattr("runjax.cli.report.require_slurm", lambda program: None)
    return mock
