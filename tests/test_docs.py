"""Runs the examples of README.md and docs/, each page's in order, in a scratch folder and home.

A plan, scenario, script, agent type or settings block must be valid. It is saved under the name in
its first line's comment, if any. A `fanout` or `curl` line is run, with every server replaced by one
`fanout gateway`; the jobs and runs that it takes for granted are made first. Any other line would
build or install something, so only the files, flags and Cargo targets that it names are checked.
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILT = ROOT / "target/debug"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICK = "role.worker.output_tokens = 20\ngateway = { first_token = '5ms', tokens_per_s = 100_000 }"
PLAN = {
    "phases": [{"agents": [{"id": f"w{n}", "prompt": "Count.", "tools": []} for n in range(50)]}]
}
SCRIPT = 'export const meta = { name: "job", description: "A job" };\nreturn agent("Count.");'


@contextmanager
def serving(words, folder):
    """The address of a `fanout gateway`, on a free port."""
    command = [BUILT / "fanout", *words, "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "quick.toml").write_text(QUICK)
    with serving(["gateway", "quick.toml"], folder) as url:
        yield url


class Reader:
    """One who follows a page."""

    def __init__(self, home, gateway):
        self.home, self.folder, self.gateway = home, home / "project", gateway
        for name in ["scenarios", "examples", "templates"]:
            shutil.copytree(ROOT / name, self.folder / name)
        self.environment = {
            "PATH": f"{BUILT}:{os.environ['PATH']}",
            "HOME": str(home),
            "FANOUT_BASE_URL": gateway,
            "FANOUT_MODEL": "sonnet",
        }
        # On a server that is not its provider's, a model has no list price.
        self.write("../.config/fanout/fanout.toml", "price = { input = 3, output = 15 }")
        # What a file that the page never gives holds: its latest block of that kind, or else these.
        self.usual = {".json": json.dumps(PLAN), ".js": SCRIPT, ".toml": QUICK}

    def sh(self, line):
        """What went wrong, if anything. A run may lose agents to the gateway's nonsense, or wait for review."""
        ended = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=self.folder,
            env=self.environment,
            input="q" if line.startswith("script ") else "",
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        ran = ended.returncode in (1, 3) and re.search(r" of [1-9]\d* agents? done", ended.stderr)
        return (
            ""
            if ended.returncode == 0 or ran
            else f"{line}\nexit {ended.returncode}: {ended.stderr}"
        )

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def file(self, language, text):
        named = re.match(r"(?:#|//) *([\w.-]+\.(?:toml|json|js))\b", text)
        name = named[1] if named else f"block.{language}"
        self.write(name, text)
        self.provide(re.findall(r'^(?:plan|script) = "(.+?)"', text, re.MULTILINE))
        if language == "js":
            self.usual[".js"] = text
        if '"mcpServers"' in text:
            server = json.loads(text)["mcpServers"]["fanout"]
            return self.sh(shlex.join([server["command"], *server["args"]]))
        if language != "toml" or re.search(
            r"^(\[\[phase|(phase|plan|script) =)", text, re.MULTILINE
        ):
            return self.sh(f"fanout validate {name}")
        # What has no job in it is a gateway's scenario, or else settings.
        self.write("probe.json", self.usual[".json"])
        self.write("own/fanout/fanout.toml", text)
        (self.folder / name).rename(self.home / "block.toml")
        as_gateway = self.sh("fanout validate probe.json --gateway ~/block.toml")
        as_settings = self.sh("XDG_CONFIG_HOME=$PWD/own fanout validate probe.json")
        if not as_gateway:
            self.write(name, text)
        return as_gateway and as_settings and as_gateway + as_settings

    def agent_type(self, text):
        name = re.search(r"^name: *(.+)", text, re.MULTILINE)[1]
        self.write(f".claude/agents/{name}.md", text)
        self.write(
            "typed.json", json.dumps({"tasks": [{"id": "a", "goal": "Count.", "agentType": name}]})
        )
        return self.sh("fanout validate typed.json")

    def provide(self, names):
        for name in names:
            path = self.folder / name
            if name.startswith("~/") and not path.suffix:
                (self.home / name[2:]).mkdir(parents=True, exist_ok=True)
            elif "/" not in name and path.suffix in self.usual and not path.exists():
                path.write_text(self.usual[path.suffix])

    def store_run(self, name, acceptance="none"):
        task = {"id": "parser", "goal": "Count.", "acceptance": {"type": acceptance}}
        self.write("stored.json", json.dumps({"tasks": [task]}))
        assert not self.sh(f"fanout run stored.json --id {name}")

    def command(self, line):
        line = re.sub(
            r"^(cargo run( --release| -q| --quiet)*( --)?|claude mcp add .* -- fanout) ",
            "fanout ",
            line,
        )
        words = [
            word for word in shlex.split(line, comments=True) if not re.match(r"[A-Z_]+=", word)
        ]
        if not words or words[0] == "export":
            return ""
        if words[0] not in ("fanout", "curl", "mkdir"):
            return names_what_exists(line, words)
        if words[:2] == ["fanout", "gateway"]:
            with serving(re.sub(r"--port \d+|&$", "", " ".join(words[1:])).split(), self.folder):
                return ""
        line = re.sub(r"https?://[^/\s'\"]+", self.gateway, line)
        line = re.sub(r"(postgres(ql)?|rediss?)://[^\s'\"]+", "elsewhere", line)
        if "--seeds" not in line:
            line = line.replace("fanout tune", "fanout tune --seeds 2")
        written = ("--out", "-o", ">")
        self.provide(word for before, word in pairwise(words) if before not in written)
        if "fanout watch" in line:
            self.store_run("latest")
            line = f"script --quiet --return --command {shlex.quote(line)} /dev/null"
        if words[:2] == ["fanout", "review"]:
            self.store_run(words[2], "manual")
            return self.sh(line) or self.sh(f"fanout remove {words[2]}")
        trouble = self.sh(line)
        if unknown := re.search(
            r"there is no run `(.+?)`|`([\w-]+)` is neither a file nor", trouble
        ):
            self.store_run(unknown[1] or unknown[2])
            return self.sh(line)
        return trouble


@functools.cache
def cargo_names():
    printed = subprocess.check_output(
        ["cargo", "metadata", "--no-deps", "--format-version", "1"], cwd=ROOT
    )
    packages = json.loads(printed)["packages"]
    return {named["name"] for package in packages for named in [package, *package["targets"]]}


def names_what_exists(line, words):
    paths = re.findall(r"(?:^|[\s=(])(\.?[a-z]*/[\w./-]*\w)", line)
    missing = [
        path
        for path in paths
        if not path.startswith(("/", "target/")) and not (ROOT / path).exists()
    ]
    if words[0] == "cargo":
        targets = re.findall(
            r" (?:-p|--package|--test|--bench|--example) ([\w-]+)", line.split(" -- ")[0]
        )
        missing += set(targets) - cargo_names()
    elif (ROOT / words[0]).is_file():
        missing += [
            flag
            for flag in words
            if flag.startswith("--") and flag not in (ROOT / words[0]).read_text()
        ]
    return f"{line}\nthere is no {missing}" if missing else ""


def troubles(page, reader):
    for _, language, text in re.findall(
        r"^( *)```(\w*)\n(.*?)^\1```", page, re.MULTILINE | re.DOTALL
    ):
        text = textwrap.dedent(text)
        if language in ("sh", "bash"):
            yield from map(reader.command, text.replace("\\\n", " ").splitlines())
        elif language in ("toml", "json", "js") and "[dependencies]" not in text:
            yield reader.file(language, text)
        elif language == "markdown":
            yield reader.agent_type(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, gateway):
    found = "\n".join(filter(None, troubles(page.read_text(), Reader(tmp_path, gateway))))
    assert not found, found


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "fanout sim plan.json --no-such-flag"),
        ("sh", "fanout validate scenarios/gone.toml"),
        ("sh", "fanout watch --no-such-flag"),
        ("sh", "cargo test -p fanout-gone"),
        ("sh", "benches/gone.py"),
        ("toml", "[gateway]\nrpn = 5"),
        ("json", '{"tasks": [{"id": "a"}]}'),
        ("js", "return 1;"),
    ],
)
def test_rot_is_noticed(language, text, tmp_path, gateway):
    assert any(troubles(f"```{language}\n{text}\n```", Reader(tmp_path, gateway)))
