"""Downloading the embedding model, and caching its vectors."""

import hashlib
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.sandbox import write

from dreamcheck import config, paths, progress
from dreamcheck.errors import Notices
from dreamcheck.similarity import embeddings

TEXTS = [f"The {thing} is rebuilt every night." for thing in ("cache", "index", "image", "site", "report")]


def vectors(texts, model, notices):
    return list(embeddings.vectors_until(texts, embeddings.Embedder(using(model)), math.inf, notices).values())


def using(model):
    return config.from_values({"semantic.model": str(model)})


def python(code, **env):
    prelude = "import sys\nfrom dreamcheck import config, errors, progress\nfrom dreamcheck.similarity import pairs\n"
    return subprocess.run([sys.executable, "-c", prelude + code], env=os.environ | env, capture_output=True, text=True)


def test_a_repo_cannot_choose_the_model(shop, model, monkeypatch):
    shop.write({".dreamcheck.toml": f"[semantic]\nmodel = '{model}'\n"})
    notices = Notices()
    assert embeddings.model_state(config.load(shop.root, notices)) == "not_downloaded" and "ignored" in notices[0]
    monkeypatch.chdir(model)
    assert embeddings.model_state(using(".")) == "not_downloaded"


def embedded(texts, model):
    """The vectors' bytes, and how many had to be computed."""
    steps = []
    token = progress.listener.set(steps.append)
    try:
        return b"".join(vectors(texts, model, Notices())), len(steps)
    finally:
        progress.listener.reset(token)


def test_a_vector_is_computed_once_for_each_model_whatever_its_batch(model, home):
    alone, _ = embedded(TEXTS[:1], model)
    embeddings.erase_cache()
    together, computed = embedded(TEXTS, model)
    assert together.startswith(alone) and computed == 5
    assert embedded(TEXTS, model) == (together, 0)
    assert embeddings.cache_location().stat().st_mode & 0o777 == 0o600
    other = shutil.copytree(model, home / "other")
    write(other / "tokenizer.json", (model / "tokenizer.json").read_bytes() + b"\n")
    assert embedded(TEXTS, other)[1] == 5


@pytest.mark.parametrize("damage", ["junk", "cut", "flip", "schema"])
def test_a_damaged_cache_is_rebuilt(model, damage):
    good, _ = embedded(TEXTS, model)
    data = embeddings.cache_location().read_bytes()
    if damage == "schema":
        with closing(sqlite3.connect(embeddings.cache_location())) as connection:
            connection.execute("ALTER TABLE vectors RENAME COLUMN vector TO other")
    else:
        damaged = {"junk": b"junk" * 999, "cut": data[:17_000], "flip": data.replace(good[:8], bytes(8))}
        write(embeddings.cache_location(), damaged[damage])
    again, computed = embedded(TEXTS, model)
    assert again == good and computed
    assert embedded(TEXTS, model) == (good, 0)


def test_an_unwritable_cache_is_reported(model):
    embeddings.cache_location().mkdir(parents=True)
    notices = Notices()
    assert [vector.shape for vector in vectors(TEXTS, model, notices)] == [(384,)] * 5
    assert "not being cached" in notices[0]


def test_erasing_leaves_no_vector(model):
    first = embedded(TEXTS, model)[0][:64]
    assert first in embeddings.cache_location().read_bytes()
    embeddings.erase_cache()
    assert list(paths.data_dir().iterdir()) == []


@pytest.fixture
def hub(model):
    """A model hub on loopback, with the real model's files."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            data = server.files.get(self.path.partition("/resolve/")[2].partition("/")[2])
            self.send_response(404 if data is None else 200)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", hashlib.sha256(data or b"").hexdigest())
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(data or b"")

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.files = {name: (model / name).read_bytes() for name in ("tokenizer.json", "onnx/model_quantized.onnx")}
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


DOWNLOAD = """
from dreamcheck.similarity import embeddings
progress.listener.set(print)
embeddings.download_model(config.Settings())
"""


def test_the_model_is_fetched_only_on_request_and_once(hub):
    scan = "print(pairs.find_pairs({'a': 'x', 'b': 'y'}, 0.75, config.Settings(), errors.Notices()).method)"
    assert python(scan, **hub.env).stdout == "words\n" and not hub.requests
    done = python(DOWNLOAD, **hub.env)
    size = len(hub.files["onnx/model_quantized.onnx"])
    assert f"done={size}, total={size}" in done.stdout and not done.stderr
    hub.requests.clear()
    assert python(f"{DOWNLOAD}\n{scan}", **hub.env).stdout.endswith("meaning\n") and not hub.requests
    write(embeddings.model_folder(config.Settings()) / "tokenizer.json", "damaged")
    assert python(f"{DOWNLOAD}\n{scan}", **hub.env).stdout.endswith("meaning\n")


@pytest.mark.parametrize(("weights", "message"), [(None, "could not download"), (b"junk", "cannot run this model")])
def test_a_failed_download_leaves_nothing(hub, weights, message):
    hub.files["onnx/model_quantized.onnx"] = weights
    assert message in python(DOWNLOAD, **hub.env).stderr.splitlines()[-1]
    assert list((paths.data_dir() / "models").iterdir()) == []
