"""What `status` counts as loaded in every session."""


def test_imports_rules_and_local_instructions_are_counted(shop):
    names = ("docs/big.md", ".claude/rules/big.md", "CLAUDE.local.md")
    shop.write({"CLAUDE.md": "@docs/big.md"} | dict.fromkeys(names, "word " * 24_000))
    tokens = {item["path"]: item["tokens"] for item in shop.json("status")["always_loaded"]}
    assert [tokens[str(shop.root / name)] for name in names] == [30_000] * 3
