"""The health of a store: its index, links, frontmatter and secrets."""

from support.sandbox import made_up_password, write


def test_the_stores_health(shop):
    password = made_up_password()
    shop.fact("good", "See [[Other_Fact]], [[nowhere]] and `[[tool.mypy]]`.")
    shop.fact("other-fact", f"The password is {password} there.")
    shop.fact("orphan", "Alone.", indexed=False)
    write(shop.memory / "bad.md", "---\nname: [x\n---\nText")
    shop.append(shop.index, "- [Bad](bad.md)\n- [Gone](gone.md) — x\n")
    assert sorted(shop.flagged()) == [
        ("bad_frontmatter", "name: [x"),
        ("broken_index", "gone.md"),
        ("dangling_link", "[[nowhere]]"),
        ("orphaned_memory", "orphan.md"),
        ("secret", "The password is [REDACTED:password] there."),
    ]


def test_links_as_people_write_them(shop):
    for name in ("a", "sub/n", "café", "a b"):
        shop.fact(name, "Text.", indexed=False)
    links = ("./a.md", "sub/n.md#top", "cafe\u0301.md", "a%20b.md", "https://example.org/x.md")
    write(shop.index, "".join(f"- [x]({link})\n" for link in links))
    assert shop.findings() == []


def test_cut_lines_are_named(shop):
    for number in range(201):
        shop.fact(f"f{number}", "Text.")
    [finding] = shop.findings()
    assert (finding["kind"], finding["line"]) == ("index_overflow", 201)
    assert finding["message"].endswith("cuts line 201: f200.md")
