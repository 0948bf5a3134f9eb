"""The command rule, on a note that is newer than the code."""

import json


def test_commands(shop):
    def scripts(*names):
        return json.dumps({"scripts": dict.fromkeys(names, "true")})

    shop.commit("Add", {"package.json": scripts("lint", "build"), "web/package.json": scripts("dev")})
    shop.commit("Drop", {"package.json": scripts("build")})
    shop.write(
        {
            "CLAUDE.md": (
                "Run `make test`.\n```sh\nmake check && pnpm lint\nnpm run build\ncd web && pnpm dev\npnpm tsc\n```\n"
            )
        }
    )
    assert [(f["line"], f["text"]) for f in shop.findings()] == [(1, "make test"), (3, "pnpm lint")]
