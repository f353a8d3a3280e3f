"""Passwords, tokens and keys on a command line reach nothing that mpiprof writes. All values here
are made up."""
import base64
import gzip
import random
import re
import shlex
import zlib
from pathlib import Path

import h5py
import pytest

from analysis.reports import finished, report, started
from slurm.test_sbatch import RECORD_THE_CALL, calls, launch, receipt, stand_in
from support.commands import run

SECRET = "Tr0ub4dor3xq"
MASK = re.compile(r'"\$\{SECRET_\d+:\?\}"')

# Arguments as a shell takes them. § is where the secret stands.
FORMS = [
    "--password=§", "--password §", "-passwd §", "--api-key §", "--api_key=§", "--apiKey §",
    "TOKEN=§", "--hf-token §", "PGPASSWORD=§", "AWS_SECRET_ACCESS_KEY=§", "API_KEY_OPENAI=§",
    "--db-pass §", "--key §", "--client-secret=§", "+wandb.api_key=§", "-Dssl.password=§",
    "user:§@host", "--db=postgres://user:§@host:5432/runs", "https://§@host.example/repo.git",
    "'https://host.example/data?token=§&part=2'", "-u user:§", "mysql -p§",
    "-H 'Authorization: Bearer §'", """--config '{"lr": 0.1, "api_key": "§"}'""",
    "--odbc 'Server=db;Pwd=§;Database=runs'", "--export=ALL,TOKEN=§,N=3",
    "sh -c 'export TOKEN=§; ./app --password § -n 3'",
]
ORDINARY = [
    "--max-tokens 100", "--keyframes 3", "--tokenizer gpt2", "--num-keys 4096", "--key name",
    "--sort-key=time_ns", "--passes 3", "--pass 2", "--bypass fast", "--monkey Bonobo1",
    "--eos-token '<|endoftext|>'", "--password-file /etc/app/password", "--key ./server.pem",
    "--use-auth-token input.dat", "--author Curie", "--token 7", "git@host.example:team/repo.git",
    "node1:/data/a@b", "cuda:0@node", "--metric val:recall@10", "http://host.example:8080/a@b",
    "--seed 3735928559 --commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "--model hf_model",
    "sh -c './app --token $TOKEN'", "--password --verbose",
]


def logged(build, *words):
    """The command that a rank is to log, having checked that the program gets its own words."""
    script = 'printf "%s\\0" "$MPIPROF_LAUNCH_COMMAND" "$@"'
    Path("show").write_text(f"#!/bin/sh\n{script}\n")
    Path("show").chmod(0o755)
    command, *given = run(build.mpiprof, "./show", *words).stdout.split("\0")[:-1]
    assert given == list(words)
    return command.removeprefix("./show ")


def as_a_shell_reads(line, **variables):
    return run("sh", "-c", f'printf "%s\\0" {line}', env=variables).stdout.split("\0")[:-1]


def contents(path):
    """With what a page or an export has compressed."""
    data = path.read_bytes()
    blocks = re.findall(rb'id="block-[^"]*">([^<]*)<', data)
    assert blocks or path.suffix != ".html"
    return gzip.decompress(data) if path.suffix == ".gz" else \
        data + b"".join(zlib.decompress(base64.b64decode(block)) for block in blocks)


def files_with(text, folder="."):
    return sorted(str(path) for path in Path(folder).rglob("*")
                  if path.is_file() and text.encode() in contents(path))


def write_every_output(build, timeline):
    Path("out").mkdir()
    for suffix in "txt", "json", "csv", "html":
        run(build.mpiprof, "report", timeline, "-o", f"out/report.{suffix}")
    finished(started(2), 5).write("out/other")
    run(build.mpiprof, "diff", "out/other", timeline, "-o", "out/diff.json")
    run(build.mpiprof, "export", timeline, "-f", "perfetto", "-o", "out/trace.json.gz")
    result = run(build.mpiprof, "export", timeline, "-f", "otf2", "-o", "out/otf2", status=None)
    assert result.returncode == 0 or "built without" in result.stderr
    assert {"out/diff.json", "out/report.html", "out/report.json",
            "out/trace.json.gz"} <= set(files_with("SECRET_1", "out"))


def job_with(command, **conditions):
    job = started(2, command=command, **conditions)
    for rank in job:
        rank.kernel("stencil", 0, 5, launch=(0, 0))
    return finished(job, 5)


@pytest.mark.parametrize("form", FORMS)
def test_just_the_secret_is_masked(build, form):
    words = shlex.split(form.replace("§", SECRET)) + ["--steps", "5"]
    command = logged(build, *words)

    assert len(MASK.findall(command)) == form.count("§") and SECRET not in command
    assert as_a_shell_reads(command, SECRET_1=SECRET, SECRET_2=SECRET) == words


def test_a_password_may_hold_a_slash(build):
    result = run(build.mpiprof, "sh", "-c", 'echo "$MPIPROF_LAUNCH_COMMAND"', "me:wJa/K7MD@host")
    assert "@host" in result.stdout and "K7MD" not in result.stdout


@pytest.mark.parametrize("prefix", ["ghp_", "hf_", "sk-", "glpat-", "AKIA"])
def test_a_token_is_known_without_a_name(build, prefix):
    assert logged(build, "data", prefix + "MADEUP" * 5) == 'data "${SECRET_1:?}"'


@pytest.mark.parametrize("form", ["--api-key §", "--pass §", "MY_PASS=§", "TOKEN=§", "2nd:§@host"])
def test_a_weak_secret_is_one_too(build, form):
    for weak in "sesame", "1234":
        assert weak not in logged(build, *form.replace("§", weak).split())


def test_ordinary_arguments_stay_readable(build):
    words = [word for form in ORDINARY for word in shlex.split(form)]
    assert shlex.split(logged(build, "TOKEN=" + SECRET, *words)) == ["TOKEN=${SECRET_1:?}", *words]


def test_any_password_is_masked_whole(build):
    generator = random.Random(1)
    letters = "aZ9é '\"\\$`@:/=,;&#*?(){}\n"
    secrets = ["".join(generator.choices(letters, k=generator.randint(1, 12))) for _ in range(120)]
    forms = [[f"--password={secret}"] if number % 2 else ["--password", secret]
             for number, secret in enumerate(secrets)]
    words = [word for form in forms for word in form]

    assert logged(build, *words) == " ".join(
        f'--password{" ="[number % 2]}"${{SECRET_{number + 1}:?}}"' for number in range(len(forms)))


@pytest.mark.parametrize("form", ["--password=§", "'--password=§ §'", "ftp://user:§@host"])
def test_a_secret_at_the_cut_of_a_long_command(build, form):
    command = logged(build, "x" * 3960, *shlex.split(form.replace("§", SECRET * 4)))
    assert command.endswith('"${SECRET_1:?}" ...') and SECRET[:4] not in command


def test_no_file_holds_the_secret_of_a_run(build, any_mpi):
    result = any_mpi.profile(2, "env", f"TOKEN={SECRET}", any_mpi.program("habits"), "plain", 3,
                             f"--password={SECRET}", env={"HF_TOKEN": SECRET},
                             options=[f"--merge-options=--export=API_KEY={SECRET}"])
    timeline = build.merge("logs")
    write_every_output(build, "logs.h5")

    assert timeline.attrs["command"].endswith(' plain 3 --password="${SECRET_2:?}"')
    assert files_with(SECRET) == [] and SECRET not in result.stderr


def test_the_secret_of_a_log_reaches_no_timeline(build):
    job = job_with(f"./app --api-key {SECRET}", options=f"--merge-options=--export=TOKEN={SECRET}")
    job[1].process.conditions["command"] = f"./other user:{SECRET}@host"
    timeline = build.merge(job.write("logs"))

    assert timeline.attrs["command"] == './app --api-key "${SECRET_1:?}"'
    assert files_with(SECRET) == sorted(map(str, Path("logs").glob("*.mplog")))


def test_the_secret_of_a_timeline_reaches_no_report_or_export(build):
    run(build.mpiprof, "merge", job_with("./app PLACE", options="-k PLACE").write("logs"))
    with h5py.File("logs.h5", "r+") as file:
        file.attrs.modify("command", f"./app --api-key {SECRET}")
        for number, text in enumerate(file["strings"].asstr()[:]):
            file["strings"][number] = text.replace("PLACE", f"--api-key {SECRET}")
    write_every_output(build, "logs.h5")

    assert files_with(SECRET) == ["logs.h5"]


def test_the_next_command_runs_only_with_its_secrets_put_back(build):
    job = job_with(f"./app --password={SECRET} -n 3 ftp://me:other{SECRET}@host")
    line = report(build, job)["run"]["next_command"]

    assert "SECRET_1" in run("sh", "-c", f"echo {line}", status=2).stderr
    assert as_a_shell_reads(line, SECRET_1="a b", SECRET_2="c")[-5:] == \
        ["./app", "--password=a b", "-n", "3", "ftp://me:c@host"]


def test_the_next_command_does_not_run_with_its_end_cut_off(build):
    line = report(build, job_with("./app --out resu ..."))["run"]["next_command"]
    assert "too long to log" in run("sh", "-c", f"echo {line}", status=2).stderr


def test_only_sbatch_gets_the_secret_in_its_options(build):
    stand_in(RECORD_THE_CALL)
    result = launch(build, f"--submit-merge=--export=ALL,TOKEN={SECRET}")

    assert "job 42" in receipt() and f"--export=ALL,TOKEN={SECRET}" in calls()[0][0]
    assert files_with(SECRET, "logs") == [] and SECRET not in result.stderr
    assert 'TOKEN="${SECRET_1:?}"' in Path("logs/merge.sbatch").read_text()


@pytest.mark.parametrize("options", ["--token=§", "--export=TOKEN=§ --comment='open"])
def test_a_failed_submission_repeats_no_secret(build, options):
    stand_in('#!/bin/sh\necho "sbatch: unrecognized options: $*" >&2; exit 1\n')
    result = launch(build, "--submit-merge=" + options.replace("§", SECRET))

    assert "the merge is not queued" in result.stderr and SECRET not in result.stderr
    assert files_with(SECRET, "logs") == []


@pytest.mark.parametrize("line", [
    "srun -n 4 ./app --password §", "TOKEN=§ ./app", "'./app --api-key §'",
    "--submit-merge --comment=TOKEN=§ true", "report logs ./app TOKEN=§"])
def test_a_message_repeats_no_secret(build, line):
    result = run(build.mpiprof, *shlex.split(line.replace("§", SECRET)), status=None)
    assert MASK.search(result.stderr) and SECRET not in result.stderr and result.returncode
