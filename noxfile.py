"""`nox -s matrix` measures, `nox -s tests` tests. Arguments after `--` are passed on."""

from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.reuse_existing_virtualenvs = True
nox.options.default_venv_backend = "venv"
LOCK = "requirements-dev.lock"


def prepare(session: nox.Session, *groups: str) -> None:
    session.env["ORT_DISABLE_TELEMETRY"] = "1"
    project = nox.project.load_toml("pyproject.toml")
    wanted = [*project["project"]["dependencies"], *nox.project.dependency_groups(project, *groups)]
    # Those who only measure get the newest releases, which have wheels for their Python.
    pins = ["--constraint", LOCK] if groups else []
    installed = "\n".join([*wanted, Path(LOCK).read_text() if groups else ""])
    # Asking pip again takes seconds and a network, and a warm run should need neither.
    stamp = Path(session.virtualenv.location, "installed.txt")
    if not stamp.exists() or stamp.read_text() != installed:
        session.install("--editable", ".", *pins, *wanted)
        stamp.write_text(installed)


@nox.session
def matrix(session: nox.Session) -> None:
    """Measure the matrix, and leave the dashboard in results/."""
    prepare(session)
    session.run("ortmatrix", "run", *session.posargs, stderr=None)  # or nox would join it to what --json prints


@nox.session
def tests(session: nox.Session) -> None:
    """The tests. Those that need Docker, Chromium or Slurm are skipped without it, except in CI."""
    prepare(session, "test")
    session.env["PYTHONDONTWRITEBYTECODE"] = ""  # the tests start ortmatrix hundreds of times
    session.run("pytest", "--numprocesses=2", "--dist=loadgroup", *session.posargs)


@nox.session
def lock(session: nox.Session) -> None:
    """Pin what the tests, linters and benchmarks install. With `-- --upgrade`, pin the newest releases."""
    session.install("uv")
    groups = [f"--group={name}" for name in nox.project.load_toml("pyproject.toml")["dependency-groups"]]
    options = [
        "--universal",
        "--python-version=3.11",
        "--no-header",
        "--no-annotate",
        "--quiet",
        f"--output-file={LOCK}",
    ]
    session.run("uv", "pip", "compile", "pyproject.toml", *groups, *options, *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, mypy and import-linter."""
    prepare(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


def slow_tests(session: nox.Session, *files: str) -> None:
    prepare(session, "test")
    session.run("pytest", "-m", "slow", *(f"tests/integration/test_{name}.py" for name in files), *session.posargs)


@nox.session
def builds(session: nox.Session) -> None:
    """Compile the flavors, MIGraphX and the small builds in Docker, and compare them. Takes hours on two cores."""
    slow_tests(session, "builds", "sharing", "shrink", "runs_on", "bisect_commits")


@nox.session
def training(session: nox.Session) -> None:
    """Fine-tuning, ORTModule and C#, for real. Compiles the flavors unless they are cached."""
    slow_tests(session, "finetune", "ortmodule", "csharp")


@nox.session
def thorough(session: nox.Session) -> None:
    """The slow tests that compile nothing: more seeded kills, WebGPU, real decoders, large models, timed reductions."""
    slow_tests(session, "interruptions", "providers", "generation", "full_size", "reduce")


@nox.session
def benchmark(session: nox.Session) -> None:
    """One script of benchmarks/, by its name, such as calibration or overhead."""
    name, *arguments = session.posargs or ["overhead"]
    prepare(session, "benchmark")
    session.run("python", f"benchmarks/{name}.py", *arguments)
