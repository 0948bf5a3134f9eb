"""Comparing texts by words and with the real embedding model."""

import os
import random
import shutil
import subprocess
import sys
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sandbox import write

from dreamcheck import config, paths
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.similarity import embeddings
from dreamcheck.similarity.pairs import NEIGHBOURS, Pair, clusters, find_pairs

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
        found = find_pairs(texts, threshold, settings, Notices())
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
    assert find_pairs(texts, 0.75, using(model), Notices()).pairs
    assert not find_pairs(texts, 0.75, config.Settings(), Notices()).pairs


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
        "assert pairs.find_pairs({'a': 'x y', 'b': 'x y'}, 0.75, config.Settings(), notices).pairs\n"
        "assert not any(map(sys.modules.get, ['numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub']))\n"
        "print(*notices, sep='\\n')"
    )
    assert advice in done.stdout and done.stdout.count("\n") == 1, done.stderr
    assert not paths.data_dir().exists()


def test_a_damaged_model_falls_back_to_words(model, home):
    write(home / "m/model.onnx", "junk")
    shutil.copy(model / "tokenizer.json", home / "m")
    notices = Notices()
    assert find_pairs(FACTS, 0.75, using(home / "m"), notices).method == "words"
    assert "cannot run this model" in notices[0]
    with pytest.raises(DreamcheckError, match=r"which semantic\.model names"):
        embeddings.download_model(using(home / "m"))
