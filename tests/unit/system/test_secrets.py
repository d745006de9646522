"""Credentials stop where a URL enters, and only those who fetch get them back."""

import base64
import http.server
import json
import pickle
import shlex
import subprocess
import sys
from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortmatrix.compiling import network
from ortmatrix.compiling.repository import Repository
from ortmatrix.compiling.source import fetch_source
from ortmatrix.errors import InputError, OrtmatrixError
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.system import secrets
from ortmatrix.system.index import pip_settings
from ortmatrix.system.secrets import redact, with_credentials, withhold
from ortmatrix.system.tools import ToolError, run_tool
from support import serving

SUM = f"#sha256={'0' * 64}"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_whole_urls", {})
    monkeypatch.setattr(secrets, "_replacements", {})
    secrets.remember_setting.cache_clear()


@pytest.mark.parametrize(
    ("typed", "public"),
    [
        *((f"https://me:{each}@host/x", "https://***@host/x") for each in ["a/b", "/ab", "p@ss", "a#b", "a?b", "a b"]),
        ("https://me:p@ss#w?d@host/x", "https://***@host/x"),
        ("https://me@example.org:a/b@host/x", "https://***@host/x"),
        ("https://ghp_token@host/x", "https://***@host/x"),
        (f"HTTP://host/x?sig=it's#b c{SUM}", f"HTTP://host/x?***{SUM}"),
        ("https://host/x?mail=a@example.org/b", "https://host/x?***"),
        ("https://me:pw@host/ort@1.19.2/x", "https://***@host/ort@1.19.2/x"),
        ("--install=git+https://me:a/b@host/x.git@v1", "--install=git+https://***@host/x.git@v1"),
        ("ort @ https://me:pw@[::1]:8/x", "ort @ https://***@[::1]:8/x"),
        ("https://mirror/https://me:pw@host/x", "https://mirror/https://***@host/x"),
        ("ssh://me:pw@host/x", "ssh://***@host/x"),
        ("https://me:cut-off", "https://***@"),
    ],
)
def test_a_url_becomes_its_public_address(typed, public):
    assert withhold(typed) == withhold(public) == public
    assert "***" not in with_credentials(public)


@pytest.mark.parametrize(
    "typed",
    [
        f"docker://name@sha256:{'a' * 64}",
        f"docker://host:5000/name:1.4@sha256:{'a' * 64}",
        "ssh://git@host/x.git",
        "git+ssh://git@host:22/x.git@v1",
        "git@host:x.git",
        "hf://owner/name@revision/model.onnx",
        "https://host/@scope/a@b/x",
        "git+https://host:8443/x.git@v1",
        "http://127.0.0.1:8000/a@b/x",
        "inference-cpu@1.19.2",
    ],
)
def test_what_holds_no_secret_is_kept(typed):
    assert withhold(typed) == with_credentials(typed) == redact(typed) == typed


@settings(max_examples=500)
@given(st.text("Zz19/@#?:'\" %é.\\", min_size=1, max_size=12))
def test_any_password_reaches_its_own_host_and_nothing_else_or_is_refused(password):
    try:
        public = withhold(f"https://me:{password}@example.org/x{SUM}")
    except InputError as refusal:
        assert set(password) & set("/?#") and "%2F" in refusal.cure
    else:
        whole = urlsplit(with_credentials(public))
        assert public == f"https://***@example.org/x{SUM}"
        assert (whole.hostname, whole.path, unquote(whole.password)) == ("example.org", "/x", unquote(password))


def test_a_url_with_two_readings_is_refused_by_its_line_without_being_repeated(cli):
    cli.write("matrix.yaml", f"flavors: []\nreference: https://me:p@ss/word@host/x{SUM}")
    said = cli("plan", status=2).err
    assert "matrix.yaml:2: a URL can be read with two different hosts" in said and "ss/word" not in said


def test_a_plan_holds_no_secret_and_takes_them_along_to_a_node(cli):
    url = "https://me:hun/ter2@host"
    build = {"source": {"git": f"{url}/x.git"}, "flags": [f"--mirror {url}/deps --x"], "defines": {"A": f"{url}/a"}}
    matrix = {"flavors": "inference", "providers": "cpu", "build": build, "reference": f"{url}/a.whl{SUM}"}
    plan = plan_matrix(Options(matrix=cli.write("matrix.yaml", json.dumps(matrix | {"custom_ops": f"{url}/o{SUM}"}))))
    assert "ter2" not in repr(plan) + cli("plan", "--build", "--json").out
    assert with_credentials(plan.cells[0].recipe.options.flags[1]) == "https://me:hun%2Fter2@host/deps"
    on_node = (
        "import pickle, sys; from ortmatrix.system.secrets import with_credentials; p = pickle.load(sys.stdin.buffer);"
        "print(*map(with_credentials, [p.cells[0].recipe.source.location, p.cells[1].binary, *p.custom_ops]))"
    )
    done = subprocess.run([sys.executable, "-c", on_node], input=pickle.dumps(plan), capture_output=True, check=True)
    assert done.stdout.count(b"https://me:hun%2Fter2@host/") == 3


@pytest.mark.parametrize(
    "fetch",
    [lambda url: fetch_source(Source("git", url, "main"), None), lambda url: Repository(url).first_parents("a", "b")],
)
def test_git_gets_the_credentials_and_leaves_them_nowhere(fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path))
    logins = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    with serving(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as server, pytest.raises(OrtmatrixError) as failed:
        fetch(withhold(f"http://me:hun/ter #2@127.0.0.1:{server.server_port}/x.git"))
    assert f"Basic {base64.b64encode(b'me:hun/ter #2').decode()}" in logins
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"me:hun" not in kept + str(failed.value).encode()


@pytest.mark.parametrize("spell", [str, quote, lambda text: quote(text, safe=""), repr, json.dumps, shlex.quote])
def test_another_programs_output_loses_a_secret_in_each_spelling(spell):
    withhold("https://me:hun/ter's \"é@host/x")
    with pytest.raises(ToolError) as failed:
        run_tool(["sh", "-c", 'printf "refused %s" "$0"; exit 1', spell("hun/ter's \"é")], "fetch")
    assert failed.value.log.replace("'", "").replace('"', "") == "refused ***"


def test_a_short_secret_is_removed_from_its_url_and_spoils_no_other_word():
    withhold("https://me:1@host/x?v=2")
    assert redact("1 of 2: https://me:1@host/x?v=2 to me") == "1 of 2: https://***@host/x?*** to me"


def test_a_builds_log_loses_the_credentials_of_proxies_and_indexes(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": {"httpProxy": "http://me:hunter1@p:1"}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("https_proxy", "me:hunter/2@proxy:3128")
    monkeypatch.setitem(pip_settings(), "extra-index-url", "https://hunter3@a/simple\nhttps://me:hunter4@b/simple")
    given = repr(network.proxy_settings() | network.index_settings())
    log = redact(f"{given} http://me:hunter1@p:1")
    assert "hunter/2" in given and "hunter" not in log and "https://***@b/simple" in log
