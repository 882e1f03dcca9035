"""The profile format. Each table of the TOML file is one class, each key one field.

Values end up in commands that readers paste, so each kind of text has a shape that leaves
a shell nothing to interpret. The fields' docstrings make docs/reference/profile.md.
"""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

FORMAT = 1
OWN_ENV = "~/envs/jax"
"""Where the guides have readers make an environment."""


class Shape(NamedTuple):
    """What a text value must look like."""

    pattern: str
    description: str

    def fits(self, text: str) -> bool:
        return bool(re.fullmatch(self.pattern, text, re.ASCII))


NAME = Shape(r"\w[\w.-]*", "a name of letters, digits, '.', '_' and '-'")
ACCOUNT = Shape(r"\w[\w.@-]*", "a name of letters, digits, '.', '_', '-' and '@'")
MODULE = Shape(r"\w[\w.+/-]*", "a module name, like python/3.12")
HOST = Shape(r"[A-Za-z0-9][A-Za-z0-9.-]*", "a host name, like login.example.org")
Name = Annotated[str, NAME]
Account = Annotated[str, ACCOUNT]
Host = Annotated[str, HOST]
Module = Annotated[str, MODULE]
Folder = Annotated[
    str, Shape(r"(/|~/|\$[A-Za-z_])([\w.+/-]|\$USER\b)*", "a full path without spaces")
]
Address = Annotated[str, Shape(r"https?://[^\s<>\"'`\\]+", "an address that starts with https://")]
Fingerprint = Annotated[str, Shape(r"SHA256:[A-Za-z0-9+/]{43}", "SHA256: and 43 characters")]
Date = Annotated[str, Shape(r"\d{4}-\d\d(-\d\d)?", "a date, like 2026-01-31")]
Text = Annotated[str, Shape(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029]+", "one line of text in quotes")]
Command = Annotated[str, Shape(r"[ -_a-~]+", "one command, without backticks")]
SshOption = Annotated[
    str,
    Shape(
        r"(AddressFamily|IdentityFile|MACs|Port|ProxyJump) [\w~][\w@.,:~/-]*",
        "AddressFamily, IdentityFile, MACs, Port or ProxyJump, a space, and its value",
    ),
]
Features = Annotated[str, Shape(r"\w[\w.:,-]*", "node features joined by commas, like gpu,ib")]
HostSuffix = Annotated[str, Shape(r"[\w.-]+", "the end of a host name, like -ib")]
SlurmOption = Annotated[
    str,
    Shape(r"--[a-z][a-z0-9-]*(=[\w@%+=:,./-]+)?", "a long option, like --exclusive or --mpi=pmix"),
]
Variable = Annotated[
    str,
    Shape(
        r"[A-Za-z_]\w*=([\w@%+=:,./^-]|\$[A-Za-z_])*",
        "NAME=value without spaces, like NCCL_DEBUG=WARN",
    ),
]
Package = Annotated[
    str, Shape(r"\w[\w.-]*(\[[\w,-]+\])?(==[\w.]+)?", "a package, like jax[cuda12] or jax==0.10.2")
]
EnvironmentKind = Literal["venv", "uv", "conda", "module", "container"]
Topic = Literal["account", "login", "storage", "software", "hub", "jobs"]


def is_placeholder(value: str) -> bool:
    """Whether each reader has to put in their own, as for YOUR_ACCOUNT."""
    return value.startswith("YOUR_")


def is_amd(gpu_model: str | None) -> bool:
    """Whether this is a name for one of AMD's Instinct GPUs, such as mi250x."""
    return bool(re.search(r"(?<![a-z])mi\d", gpu_model or "", re.IGNORECASE))


@dataclass(frozen=True)
class Login:
    host: Host
    """The address to give ``ssh``. Required."""
    user: Name | None = None
    """A user name, if every reader has the same one."""
    fingerprint: Fingerprint | None = None
    """The host key's fingerprint, from ``SHA256:`` on."""
    ssh_options: tuple[SshOption, ...] = ()
    """Lines for the SSH config: ``AddressFamily``, ``IdentityFile``, ``MACs``, ``Port`` or
    ``ProxyJump``."""
    keys_only: bool = False
    """The login node takes an SSH key, and never a password."""
    two_factor: bool | None = None
    """Whether ``ssh`` also asks for a second factor (2FA). Leave it out if you do not know."""


@dataclass(frozen=True)
class Hub:
    url: Address | None = None
    """JupyterHub's address."""
    signup: Address | None = None
    """The address of the sign-up sheet."""
    hours: int | None = None
    """The time that the server options form starts with."""
    cores: int | None = None
    """The cores that it starts with."""
    memory_mb: int | None = None
    """The memory that it starts with."""

    @property
    def states_defaults(self) -> bool:
        """Whether the profile gives all the values that the form starts with."""
        return None not in (self.hours, self.cores, self.memory_mb)


@dataclass(frozen=True)
class Software:
    modules: tuple[Module, ...] = ()
    """The modules that provide Python, in the order of loading."""
    shared_env: Folder | None = None
    """The folder of a ready-made environment: conda's, if ``jax_from`` says so."""
    cuda: Literal[12, 13] | None = None
    """The CUDA version of the JAX that the guides install."""
    wheelhouse: bool = False
    """pip finds the centre's own wheels, and should get ``--no-index``."""
    virtualenv: bool = False
    """Environments are made with ``virtualenv``, not ``venv``."""
    jax_from: EnvironmentKind = "venv"
    """Where jobs get JAX unless told otherwise. ``module`` means that ``modules`` provide it."""
    packages: tuple[Package, ...] = ()
    """What to install for the GPUs, if not ``jax[cuda12]`` or ``jax[cuda13]``."""
    container: Folder | None = None
    """The image that jobs run in, where ``jax_from`` is ``container``."""
    container_runtime: Literal["apptainer", "singularity", "edf"] = "apptainer"
    """What runs an image. ``edf`` is ``srun --environment``, which takes an environment
    definition file in place of an image."""
    conda_modules: tuple[Module, ...] = ()
    """What a job with ``--conda`` loads in place of ``modules``."""
    container_modules: tuple[Module, ...] = ()
    """What a job with ``--container`` loads in place of ``modules``."""
    exports: tuple[Variable, ...] = ()
    """Variables that every job exports, each as ``NAME=value``. A value may use ``$OTHER``."""

    def modules_for(self, kind: EnvironmentKind) -> tuple[str, ...]:
        """The modules that a job loads. conda and containers bring a Python of their own."""
        usual = self.modules if kind == self.jax_from else ()
        if kind == "conda":
            return self.conda_modules or usual
        if kind == "container":
            return self.container_modules or usual
        return self.modules

    @property
    def venv_command(self) -> str:
        return "virtualenv --no-download" if self.virtualenv else "python3 -m venv"


@dataclass(frozen=True)
class Storage:
    project: Folder | None = None
    """The project folder."""
    scratch: Folder | None = None
    """The scratch folder."""
    node: Folder | None = None
    """A job's folder on the node's own disk."""
    cache: Folder = "~/.cache/jax"
    """Where jobs keep what JAX compiles."""
    read_only_home: bool = False
    """Jobs cannot write to the home folder."""
    read_only_project: bool = False
    """Jobs cannot write to the project folder."""


@dataclass(frozen=True)
class Partition:
    """A group of like nodes. Cores, memory and GPUs are those of one node."""

    name: Name
    """Slurm's name for it."""
    nodes: int
    """How many nodes it has."""
    cores: int
    """The cores of one node."""
    memory_mb: int
    """The memory of one node."""
    max_hours: int | None = None
    """The longest job. Give either this or ``max_minutes``."""
    gpus: int = 0
    """The GPUs of one node."""
    gpu_model: Name | None = None
    """Slurm's name for them. If it names a slice, no example job asks for several."""
    gpu_aliases: tuple[Name, ...] = ()
    """Other names for that model."""
    gpu_slices: tuple[Name, ...] = ()
    """Names for parts of one GPU."""
    threads: int = 1
    """2 if Slurm counts each core twice."""
    submit_from: Host | None = None
    """The login node for these jobs, if there are several kinds."""
    source: Name | None = None
    """The name of a source."""
    unconfirmed: tuple[
        Literal["nodes", "cores", "memory_mb", "max_hours", "max_minutes", "gpus"], ...
    ] = ()
    """The keys that the source does not confirm."""
    max_minutes: int | None = None
    """The longest job, where that is not a whole number of hours."""
    max_nodes: int | None = None
    """The most nodes that one job may have, if not all."""
    max_gpus: int | None = None
    """The most GPUs that one job may have, over all its nodes."""
    needs_gpu: bool = False
    """A job that asks for no GPU is refused."""
    gpu_vendor: Literal["nvidia", "amd"] = "nvidia"
    """Who makes the GPUs. JAX drives NVIDIA's through CUDA, and AMD's through ROCm."""
    all_gpus: bool = False
    """A job must ask for all the GPUs of each of its nodes."""
    qos: Name | None = None
    """The QOS of jobs here, in place of the one under ``[slurm]``."""
    constraint: Features | None = None
    """The features that select these nodes, in place of those under ``[slurm]``."""

    @property
    def is_sliced(self) -> bool:
        """Whether its GPUs are slices, of which a job can have only one."""
        return self.gpu_model in self.gpu_slices

    @property
    def has_amd_gpus(self) -> bool:
        """A profile need not name the vendor of AMD's Instinct GPUs, such as the MI250X."""
        return self.gpu_vendor == "amd" or is_amd(self.gpu_model)

    @property
    def limit_minutes(self) -> int:
        """The longest job, whichever key gives it."""
        return self.max_minutes or 60 * (self.max_hours or 0)

    @property
    def limit_key(self) -> str:
        """The key that gives the longest job, as ``unconfirmed`` would list it."""
        return "max_minutes" if self.max_minutes else "max_hours"

    @property
    def limit_text(self) -> str:
        """The longest job in words, such as "8 hours"."""
        if self.max_minutes:
            return f"{self.max_minutes} minutes"
        return "1 hour" if self.max_hours == 1 else f"{self.max_hours} hours"

    @property
    def cpus(self) -> int:
        """What Slurm counts."""
        return self.cores * self.threads


@dataclass(frozen=True)
class Slurm:
    account: Account | None = None
    """What jobs are charged to."""
    needs_account: bool = False
    """Every job must name an account."""
    reservation: Name | None = None
    """The nodes that are kept for these jobs."""
    partitions: tuple[Partition, ...] = ()
    """The first one is the default."""
    more_partitions: bool = False
    """There are others than those listed, so an unknown name is no error."""
    name_partition: bool = True
    """If not, the scheduler chooses, and the partitions are just kinds of node."""
    name_gpu_model: bool = True
    """If not, GPUs are asked for by number only."""
    gpu_option: Literal["gpus-per-node", "gres", "none"] = "gpus-per-node"
    """The option that asks for GPUs. With ``none``, a node's GPUs come with it."""
    one_gpu_or_all: bool = False
    """A job has one GPU, or all those of its nodes."""
    whole_nodes: bool = False
    """Memory comes with the nodes or the GPUs, so jobs give no ``--mem``."""
    min_minutes: int | None = None
    """The shortest time limit."""
    internet: bool | None = None
    """Whether compute nodes can reach it. Leave it out if you do not know."""
    hides_gpus: bool = False
    """Each task sees one GPU unless ``CUDA_VISIBLE_DEVICES`` is set."""
    host_suffix: HostSuffix | None = None
    """What to add to a node's name to reach it from another."""
    qos: Name | None = None
    """The quality of service (``--qos``) that jobs ask for."""
    needs_qos: bool = False
    """Every job must name a QOS."""
    constraint: Features | None = None
    """The node features (``--constraint``) that jobs ask for."""
    needs_constraint: bool = False
    """Every job must name a constraint."""
    sbatch_options: tuple[SlurmOption, ...] = ()
    """Further options for every script's ``#SBATCH`` lines."""
    srun_options: tuple[SlurmOption, ...] = ()
    """Further options for the ``srun`` that starts the program."""
    passes_environment: bool = True
    """``false`` if ``sbatch`` adds ``--export=NONE``, so that a job starts without your
    variables and ``srun`` needs ``--export=ALL``."""
    interactive_command: Command | None = None
    """The centre's own command for an interactive job, to use in place of ``salloc``."""
    shares_nodes: bool = False
    """Despite ``whole_nodes``, a job holds only the GPUs that it asks for."""

    def is_unlisted(self, gpu_model: str | None) -> bool:
        """Whether this model can only be on a kind of node that the profile leaves out."""
        if not gpu_model or self.name_partition or not self.more_partitions:
            return False
        listed = ((p.gpu_model, *p.gpu_aliases, *p.gpu_slices) for p in self.partitions)
        return not any(gpu_model in models for models in listed)

    @property
    def charges_whole_nodes(self) -> bool:
        """Whether a job that asks for some of a node's GPUs holds them all."""
        return self.whole_nodes and not (self.shares_nodes or self.one_gpu_or_all)

    def gives_all_gpus(self, partition: Partition) -> bool:
        """Whether a job there holds all the GPUs of its nodes, whatever it asks for."""
        return bool(partition.gpus) and (self.charges_whole_nodes or self.gpu_option == "none")

    def qos_for(self, partition: Partition | None) -> str | None:
        return partition.qos if partition and partition.qos else self.qos

    def constraint_for(self, partition: Partition | None) -> str | None:
        return partition.constraint if partition and partition.constraint else self.constraint

    def gpu_request(self, count: int, model: str | None) -> str:
        """The option that asks for GPUs on each node, as this cluster spells it, if it has one."""
        if self.gpu_option == "none":
            return ""
        amount = f"{model}:{count}" if model and self.name_gpu_model else str(count)
        return f"--gres=gpu:{amount}" if self.gpu_option == "gres" else f"--gpus-per-node={amount}"


@dataclass(frozen=True)
class Site:
    other_centres: bool = True
    """``false`` leaves out other centres' tabs, and other clusters' pages."""
    url: Address | None = None
    """Where this copy is hosted. With it, pages name their address, and the site gets a sitemap."""
    edit_url: Address | None = None
    """Where the files of the folder ``docs`` can be edited in a browser."""
    report_url: Address | None = None
    """Where readers can report a problem."""
    colab_url: Address | None = None
    """Where Colab finds the built site's folder ``notebooks``."""


@dataclass(frozen=True)
class Source:
    name: Name
    """What facts and partitions call it."""
    title: Text
    """How the page cites it."""
    date: Date
    """When it was last changed, as ``2026-01`` or ``2026-01-31``."""
    url: Address | None = None
    """Its address, which may be left out."""


@dataclass(frozen=True)
class Fact:
    """A sentence for the cluster's page. With ``check``, it is shown as unconfirmed."""

    topic: Topic
    """The section of the page that it goes into."""
    says: Text
    """One line of plain text, in which code in backticks and web addresses are marked up."""
    source: Name | None = None
    """The name of a source."""
    check: Command | None = None
    """A command that would confirm it. With one, it is shown as unconfirmed."""


@dataclass(frozen=True)
class Profile:
    name: Name
    """A short name, for files and commands. Required."""
    login: Login
    title: Text | None = None
    """A name for headings."""
    centre: Name | None = None
    """``Alliance`` or ``JSC`` makes the guides show that centre's tabs first."""
    hub: Hub = field(default_factory=Hub)
    software: Software = field(default_factory=Software)
    storage: Storage = field(default_factory=Storage)
    slurm: Slurm = field(default_factory=Slurm)
    site: Site = field(default_factory=Site)
    sources: tuple[Source, ...] = ()
    facts: tuple[Fact, ...] = ()

    @property
    def gpu_partition(self) -> Partition | None:
        """The first partition whose nodes have GPUs."""
        return next((partition for partition in self.slurm.partitions if partition.gpus), None)

    @property
    def env(self) -> str:
        """The environment that jobs use unless they are given another."""
        return self.software.shared_env or OWN_ENV
