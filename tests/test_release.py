"""The release's steps, in a small workspace and against a mock of both registries."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def manifest(name, version):
    return f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2024"\n'


def crate(name, version):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path, text in [("Cargo.toml", manifest(name, version)), ("src/lib.rs", "")]:
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class Registry(ThreadingHTTPServer):
    """Answers look-ups, and takes no upload."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Lookup)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {
            "config.json": json.dumps({"dl": self.url + "/{crate}.crate", "api": self.url}).encode()
        }
        self.absent = 404

    def has(self, name, version):
        if name.startswith("pi-"):
            entry = {
                "name": name,
                "versions": {version: {"version": version}},
                "dist-tags": {"latest": version},
            }
        else:
            packed = self.files[f"{name}.crate"] = crate(name, version)
            checksum = hashlib.sha256(packed).hexdigest()
            entry = {"name": name, "vers": version, "deps": [], "features": {}, "cksum": checksum}
        self.files[name] = json.dumps(entry).encode()


class Lookup(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path.rsplit("/", 1)[1])
        self.send_response(200 if body else self.server.absent)
        self.end_headers()
        self.wfile.write(body or b"{}")


@pytest.fixture
def registry():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def release(tmp_path, registry):
    def run(*words, version="1.2.0", pi_version=None, notes=None):
        project = tmp_path / "project"
        package = json.loads((ROOT / "pi/package.json").read_text()) | {
            "version": pi_version or version
        }
        for path, text in {
            "Cargo.toml": manifest("fanout", version) + '[workspace]\nmembers = ["core", "kit"]\n',
            "src/lib.rs": "",
            "core/Cargo.toml": manifest("fanout-core", version),
            "core/src/lib.rs": "",
            "kit/Cargo.toml": manifest("fanout-testkit", "0.0.0") + "publish = false\n",
            "kit/src/lib.rs": "",
            "pi/package.json": json.dumps(package),
            "docs/pi.md": "About",
            "LICENSE-MIT": "Terms",
            "CHANGELOG.md": f"# Changes\n## {notes or version}\nNew.\n## 1.0.0\nOld.\n",
            "bin/gh": '#!/bin/sh\necho "gh $*"\n',
        }.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text)
        (project / "bin/gh").chmod(0o755)
        shutil.copytree(ROOT / ".ci", project / ".ci")
        environment = os.environ | {
            "PATH": f"{project}/bin:{os.environ['PATH']}",
            "CARGO_HOME": str(tmp_path / "cargo"),
            "CARGO_NET_RETRY": "0",
            "CARGO_REGISTRY_DEFAULT": "mock",
            "CARGO_REGISTRIES_MOCK_INDEX": f"sparse+{registry.url}/",
            "CARGO_REGISTRIES_MOCK_TOKEN": "none",
            "npm_config_registry": registry.url,
            "npm_config_cache": str(tmp_path / "npm"),
            "npm_config_fetch_retries": "0",
            "npm_config_update_notifier": "false",
        }
        subprocess.run(
            ["cargo", "generate-lockfile", "--offline", "--quiet"], cwd=project, check=True
        )
        ended = subprocess.run(
            [project / ".ci/release", *words],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        return ended.returncode, ended.stdout + ended.stderr

    return run


@pytest.mark.parametrize(
    ("tag", "project", "published", "verdict"),
    [
        ("v1.2.0", {}, [], "can be released, as latest"),
        ("v1.2.0", {}, [("fanout", "1.0.0"), ("pi-fanout", "1.0.0")], "can be released, as latest"),
        ("v1.2.0-rc.1", {"version": "1.2.0-rc.1"}, [], "can be released, as next"),
        ("v1.3.0", {}, [], "the tag is v1.3.0"),
        ("v1.2.0", {"pi_version": "1.1.0"}, [], "pi-fanout@1.1.0 is not at 1.2.0"),
        ("v1.2.0", {"notes": "Unreleased"}, [], "CHANGELOG.md has nothing"),
        ("v1.2.0", {}, [("fanout-core", "1.2.0")], "fanout-core@1.2.0 is already published"),
        ("v1.2.0", {}, [("pi-fanout", "1.2.0")], "pi-fanout@1.2.0 is already published"),
    ],
)
def test_check(release, registry, tag, project, published, verdict):
    for package in published:
        registry.has(*package)
    code, said = release("check", tag, **project)
    assert verdict in said
    assert (code == 0) == verdict.startswith("can")


def test_an_outage_is_not_taken_for_absence(release, registry):
    registry.absent = 503
    code, said = release("check", "v1.2.0")
    assert code == 1 and "cannot tell" in said


def test_a_release_that_broke_off_goes_on_with_the_other_crates(release, registry):
    registry.has("fanout-core", "1.2.0")
    code, said = release("crates", "--dry-run")
    assert code == 0 and "Uploading fanout v1.2.0" in said and "fanout-core" not in said, said


@pytest.mark.parametrize(("version", "channel"), [("1.2.0", "latest"), ("1.2.0-rc.1", "next")])
def test_pi_goes_to_its_channel_with_its_licence(release, version, channel):
    code, said = release("pi", "--dry-run", version=version)
    assert (
        code == 0
        and f"with tag {channel}" in said
        and "LICENSE-MIT" in said
        and "README.md" in said
    ), said


@pytest.mark.parametrize("version", ["1.2.0", "1.2.0-rc.1"])
def test_github_gets_this_versions_notes(release, version):
    _, said = release("github", version=version)
    assert f"gh release create v{version} " in said and "New." in said and "Old." not in said
    assert ("--prerelease" in said) == ("rc" in version)
