"""The graph and the token costs of several projects."""

from support.fleet import RULE, needs, share
from support.sandbox import project


def test_five_projects_form_the_network_and_nothing_leaks(home):
    packages = {
        "api-gateway": ["playwright"],
        "web-scraper": ["playwright"],
        "doc-search": ["lancedb", "pymupdf"],
        "ml-trainer": ["lancedb", "torch"],
        "rag-pipeline": ["chromadb", "torch", "pdfplumber"],
    }
    boxes = {
        name: project(home / name, needs(*used) | {"README.md": "torch, lancedb"}) for name, used in packages.items()
    }
    for name, text in enumerate((RULE, "Keep replies short.", "Never force-push.", "The user lives in Oslo.")):
        share(boxes["doc-search"], f"base{name}", text)
    share(boxes["rag-pipeline"], "rerank", "Rerank after retrieval.", "rag")
    share(boxes["rag-pipeline"], "vram", "Free VRAM between models.", "gpu")
    share(boxes["rag-pipeline"], "scans", "Scanned pages need OCR.", "pdf")
    share(boxes["web-scraper"], "waits", "Wait for selectors.", "playwright")
    assert len(boxes["doc-search"].json("pull", "--all")["projects"]) == 3
    for box in boxes.values():
        box.json("pull")
    graph = box.json("network")
    assert (len(graph["projects"]), len(graph["universal"]), len(graph["differential"])) == (5, 4, 4)
    assert [tuple(edge.values()) for edge in graph["edges"]] == [
        ("doc-search", "rag-pipeline", 2),
        ("ml-trainer", "rag-pipeline", 2),
        ("api-gateway", "web-scraper", 1),
        ("doc-search", "ml-trainer", 1),
    ]
    assert boxes["api-gateway"].facts() == ["base0", "base1", "base2", "base3", "waits"]
    assert "doc-search ━━ rag-pipeline  2 shared" in box.run("network").out
    costs = box.json("tokens")
    assert (costs["totals"]["nodes"], costs["lever"][:7]) == (5, "mirrors")
    assert "rag-pipeline (here)" in box.run("tokens").out
    record = box.json("dream")
    assert (record["cross_project"]["edges"], record["network"]["totals"]) == (4, costs["totals"])
    assert all(box.findings() == [] for box in boxes.values())


def test_a_mirrors_index_line_counts_however_its_link_is_written(shop):
    share(shop, "short", "Keep replies short.")
    for link in ("short.md#why", 'short.md "Replies"', "<./short.md>"):
        shop.index.write_text(f"- [Short]({link}) - keep replies short\n")
        [node] = shop.json("tokens")["nodes"]
        assert node["mirror_index_tokens"] == node["always_loaded_tokens"] > 0, link
