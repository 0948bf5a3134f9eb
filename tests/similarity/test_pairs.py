"""Comparing texts by words and with the real embedding model."""

import hashlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sandbox import write

from dreamcheck import config, paths, progress
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.similarity import embeddings
from dreamcheck.similarity.pairs import NEIGHBOURS, Pair, clusters, pairs

FACTS = {
    "lint-1": "Run the linter before opening a pull request.",
    "lint-2": "Always run the linter before you open a pull request.",
    "lint-3": "Before a pull request is opened, the linter should be run.",
    "images": "Uploaded images are resized by a background worker.",
    "tabs": "Makefiles are indented with tabs.",
}
TEXTS = list(FACTS.values())


def using(model):
    return config.from_values({"semantic.model": str(model)})


def python(code, **env):
    prelude = "import sys\nfrom dreamcheck import config, errors, progress\nfrom dreamcheck.similarity import pairs\n"
    return subprocess.run([sys.executable, "-c", prelude + code], env=os.environ | env, capture_output=True, text=True)


@pytest.fixture(params=["words", "meaning"])
def compare(request):
    settings = config.Settings() if request.param == "words" else using(request.getfixturevalue("model"))

    def compare(texts, threshold=0.75):
        found = pairs(texts, threshold, settings, Notices())
        assert found.method == request.param
        return found.pairs

    return compare


def test_rewordings_cluster_in_a_tiny_store(compare):
    assert clusters(compare(FACTS)) == [("lint-1", "lint-2", "lint-3")]
    assert len(compare(dict(list(FACTS.items())[:3]))) == 3


@pytest.mark.parametrize(
    "two",
    [
        ("Squash commits when merging.", "Do not squash commits when merging."),
        ("The upload limit is 10 MB.", "The upload limit is 25 MB."),
        ("提交代码之前必须运行所有测试", "提交代码之前要运行所有测试"),
        ("Перед коммитом запускай тесты", "Всегда запускай тесты перед коммитом"),
    ],
)
def test_opposites_and_other_scripts_are_nominated(compare, two):
    assert [pair[:2] for pair in compare(FACTS | dict(zip("ab", two, strict=True))) if pair.a == "a"] == [("a", "b")]


def test_input_order_changes_nothing(compare):
    items = list((FACTS | {f"copy{n}": TEXTS[n % 2] for n in range(30)}).items())
    first = compare(dict(items), 0.5)
    random.Random(1).shuffle(items)
    assert compare(dict(items), 0.5) == first == sorted(first, key=lambda pair: (-pair.score, pair.a, pair.b))
    assert first and all(pair.a < pair.b for pair in first)


def test_copies_in_bulk_make_few_pairs_and_full_clusters(compare):
    found = compare({f"f{n}": TEXTS[0] for n in range(2000)}, 1.0)
    assert len(found) <= 2000 * NEIGHBOURS
    assert [len(group) for group in clusters(found)] == [5] * 400


def test_odd_texts(compare):
    assert compare({}) == compare({"a": "one"}) == compare({"a": "", "b": " \n"}) == []
    odd = {"a": "word " * 500_000, "b": "word " * 400_000, "c": "\udc80\0", "d": "the"}
    assert [pair[:2] for pair in compare(odd)] == [("a", "b")]


def test_meaning_finds_what_words_miss(model):
    texts = {"a": "The doctor bought a new car.", "b": "The physician purchased a new automobile."}
    assert pairs(texts, 0.75, using(model), Notices()).pairs
    assert not pairs(texts, 0.75, config.Settings(), Notices()).pairs


def test_clusters_do_not_chain():
    chain = [Pair("a", "b", 0.8), Pair("b", "c", 0.78), Pair("c", "d", 0.9)]
    assert clusters(chain) == [("c", "d"), ("a", "b")]


@given(
    st.dictionaries(st.sampled_from(list(combinations("abcdefg", 2))), st.sampled_from([0.8, 0.9])), st.integers(2, 5)
)
def test_clusters_are_disjoint_cliques_in_any_order(scores, largest):
    pairs = [Pair(*two, score) for two, score in scores.items()]
    groups = clusters(pairs, largest)
    assert groups == clusters(pairs[::-1], largest) and bool(groups) == bool(pairs)
    assert len(set().union(*groups)) == sum(map(len, groups))
    assert all(2 <= len(group) <= largest and set(combinations(group, 2)) <= set(scores) for group in groups)


@pytest.mark.parametrize(
    ("prelude", "advice"), [("", "meaning, run `dreamcheck"), ("sys.modules['onnxruntime'] = None", "[semantic]")]
)
def test_words_need_nothing_heavy_and_say_how_to_get_meaning(prelude, advice):
    done = python(
        f"{prelude}\nnotices = errors.Notices()\n"
        "assert pairs.pairs({'a': 'x y', 'b': 'x y'}, 0.75, config.Settings(), notices).pairs\n"
        "assert not any(map(sys.modules.get, ['numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub']))\n"
        "print(*notices, sep='\\n')"
    )
    assert advice in done.stdout and done.stdout.count("\n") == 1, done.stderr
    assert not paths.data_dir().exists()


def test_a_repo_cannot_choose_the_model(shop, model, monkeypatch):
    shop.write({".dreamcheck.toml": f"[semantic]\nmodel = '{model}'\n"})
    notices = Notices()
    assert embeddings.model_state(config.load(shop.root, notices)) == "not_downloaded" and "ignored" in notices[0]
    monkeypatch.chdir(model)
    assert embeddings.model_state(using(".")) == "not_downloaded"


def test_a_damaged_model_falls_back_to_words(model, home):
    write(home / "m/model.onnx", "junk")
    shutil.copy(model / "tokenizer.json", home / "m")
    notices = Notices()
    assert pairs(FACTS, 0.75, using(home / "m"), notices).method == "words"
    assert "cannot run this model" in notices[0]
    with pytest.raises(DreamcheckError, match=r"which semantic\.model names"):
        embeddings.download_model(using(home / "m"))


def embedded(texts, model):
    """The vectors' bytes, and how many had to be computed."""
    steps = []
    token = progress.listener.set(steps.append)
    try:
        return embeddings.vectors(texts, using(model), Notices()).tobytes(), len(steps)
    finally:
        progress.listener.reset(token)


def test_a_vector_is_computed_once_for_each_model_whatever_its_mates(model, home):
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
def test_a_damaged_cache_is_made_again(model, damage):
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


def test_an_unwritable_cache_is_said(model):
    embeddings.cache_location().mkdir(parents=True)
    notices = Notices()
    assert embeddings.vectors(TEXTS, using(model), notices).shape == (5, 384)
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
    scan = "print(pairs.pairs({'a': 'x', 'b': 'y'}, 0.75, config.Settings(), errors.Notices()).method)"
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


def test_the_launcher_adds_the_extra_on_request_and_keeps_it(home):
    log, venv = home / "installed", home / "venv"
    write(home / "tools/uv", f'#!/bin/sh\nfor last; do :; done\necho "$last" >>"{log}"\n').chmod(0o755)
    write(venv / "bin/python", "#!/bin/sh\n").chmod(0o755)
    base = os.environ | {"PATH": f"{home / 'tools'}:{os.environ['PATH']}", "DREAMCHECK_VENV": str(venv)}

    def launch(**env):
        subprocess.run([Path(__file__).parents[2] / "bin/dreamcheck", "--version"], env=base | env, check=True)
        return ["semantic" in line for line in log.read_text().splitlines()]

    assert launch() == [False]
    assert launch(DREAMCHECK_SEMANTIC="1") == launch(DREAMCHECK_SEMANTIC="1") == launch() == [False, True]
    (venv / "ready-run").unlink()
    assert launch() == [False, True, True]
