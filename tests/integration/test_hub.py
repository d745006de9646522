"""hf:// names, against a small hub on loopback."""

import hashlib
import json
import os
import re
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, hf_api

from models import classifier, save
from ortmatrix.errors import InputError
from ortmatrix.workloads import hub as client
from ortmatrix.workloads.model_file import open_model
from support import serving


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests += 1
        if hub.is_down:
            return
        listing = re.fullmatch(r"/api/models/o/n/revision/([^/]+)", path)
        found = listing or re.fullmatch(r"/o/n/resolve/([^/]+)/(.+)", path)
        commit = hub.branches.get(unquote(found[1]), found[1])
        files = hub.commits[commit]
        listed = json.dumps({"id": "o/n", "sha": commit, "siblings": [{"rfilename": name} for name in files]})
        body = listed.encode() if listing else files.get(found[2], b"")
        self.send_response(200 if body else 404)
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest(), "Content-Length": len(body)}
        for name, value in (headers | ({} if body else {"X-Error-Code": "EntryNotFound"})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
            hub.after_a_download()

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.branches, self.requests, self.is_down = {}, {}, 0, False
        self.after_a_download = lambda: None

    def push(self, files, branch="main"):
        commit = self.branches[branch] = f"{len(self.commits):040x}"
        self.commits[commit] = files
        return commit


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving(Hub()) as server:
        # The client has read HF_ENDPOINT and HF_HOME by now.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "cache"))
        yield server


def opened(named):
    client.resolve.cache_clear()  # as in a new command
    return open_model(named)


def model():
    return classifier().SerializeToString()


def test_a_branch_is_followed_and_offline_its_copy_is_dated(hub, caplog):
    old, new = model(), model()
    first = hub.push({"m.onnx": old})
    assert opened("hf://o/n/m.onnx").path.read_bytes() == old
    hub.push({"m.onnx": new})
    os.utime(opened("hf://o/n/m.onnx").original, (0, datetime(2024, 5, 6, 12).timestamp()))
    assert opened("hf://o/n/blob/main/m.onnx").path.read_bytes() == new and "Using the copy" not in caplog.text
    hub.is_down, hub.requests = True, 0
    assert opened(f"hf://o/n@{first}/m.onnx").path.read_bytes() == old and not hub.requests
    assert opened("hf://o/n/m.onnx").path.read_bytes() == new and hub.requests == 1
    assert "Using the copy of 2024-05-06" in caplog.text


def test_a_deleted_file_is_not_taken_from_the_cache_and_a_damaged_one_is_fetched_again(hub):
    content = model()
    hub.push({"m.onnx": content})
    opened("hf://o/n/m.onnx").original.write_bytes(model())
    assert opened("hf://o/n/m.onnx").path.read_bytes() == content
    hub.push({})
    with pytest.raises(InputError, match="404"):
        opened("hf://o/n/m.onnx")


@pytest.mark.parametrize("revision", ["refs/pr/3", "refs%2Fpr%2F3"])
def test_a_pull_request_is_read(hub, revision):
    hub.push({"m.onnx": model()})
    hub.push({"m.onnx": (proposed := model())}, "refs/pr/3")
    assert opened(f"hf://o/n@{revision}/m.onnx").path.read_bytes() == proposed


@pytest.mark.parametrize("name", ["onnx/model.onnx", "export/net.onnx"])
def test_a_repository_s_one_model_and_its_weights_come_from_one_commit(hub, tmp_path, name):
    graph = save(tmp_path, classifier(), save_as_external_data=True, location="w", size_threshold=0).read_bytes()
    weights, beside = (tmp_path / "w").read_bytes(), f"{name.partition('/')[0]}/w"
    hub.push({name: graph, beside: weights})
    blobs = tmp_path / "hub" / "models--o--n" / "blobs"
    hub.after_a_download = lambda: blobs.exists() and hub.push({name: graph, beside: weights[::-1]})
    assert (opened("hf://o/n").path.parent / "w").read_bytes() == weights
    hub.is_down = True
    assert (opened("hf://o/n").path.parent / "w").read_bytes() == weights


def test_several_models_are_listed(hub):
    hub.push({"encoder.onnx": model(), "decoder.onnx": model(), "README.md": b"x"})
    with pytest.raises(InputError, match=r"hf://o/n holds 2 models: decoder\.onnx, encoder\.onnx"):
        opened("hf://o/n")
