"""Which turns and commits become signals, and in what order."""

from support.sessions import candidates, load_samples, signals


def test_the_humans_words_in_every_form_and_nothing_else(shop):
    load_samples(shop, "04-*")
    assert sorted(signals(shop)) == [
        "Also, never push to main.",
        "And use Redis for it.",
        "Clean up.",
        "Count files in the background.",
        "One more thing.",
        "Run the slow job.",
        "See @src/app.py and this log:",
        "Think about caching.",
        "Wait for the build.",
        "We use pnpm, not npm.",
        "don't delete the Makefile",
        "src/app.py",
    ]


def test_older_rows(shop):
    load_samples(shop, "05-*")
    assert sorted(signals(shop)) == ["Also, never push to main.", "We use pnpm, not npm."]


def test_a_fork_counts_once_and_a_subagent_is_no_human(shop):
    load_samples(shop, "0[23]-*")
    assert sorted(signals(shop)) == [
        "From now on keep the port in an env var.",
        "Try another approach.",
        "Which port do we use? Ask a subagent.",
    ]


def test_what_the_samples_teach(shop):
    load_samples(shop)
    assert sorted(candidates(shop)) == [
        "Keep the port in an env var.",
        "Never push to main.",
        "Never use make test here. It is make check.",
        "We use pnpm, not npm.",
    ]
    assert (
        signals(shop, "error")[0]
        == "`make test` failed: make: *** No rule to make target 'test'. Stop.\nThen `make check` worked."
    )


def test_a_session_that_repeats_what_is_known_teaches_nothing(shop):
    shop.write({"CLAUDE.md": "- Never push to main.\n"})
    path = shop.fact("pnpm", "We use pnpm, not npm.", type="feedback")
    shop.say("Never push to main. We use pnpm, not npm.")
    for _ in range(3):
        shop.call("Read", file_path=str(path))
    assert candidates(shop) == []
    assert shop.json("dream")["proposed"] == []


def test_a_convention_outranks_routine(shop):
    shop.say("we usually keep migrations small, because rollbacks hurt")
    shop.say("commit and push")
    shop.say("yes")
    assert signals(shop) == ["we usually keep migrations small, because rollbacks hurt", "commit and push"]


def test_commit_bodies_without_their_trailers(shop):
    shop.commit("Retry twice\n\nThe bank drops one call in ten.\n\nSigned-off-by: Dev <dev@example.com>")
    assert signals(shop, "commit") == ["Retry twice\n\nThe bank drops one call in ten.", "Start"]


def test_signals_outlive_their_transcript_and_a_dream_without_a_model(shop):
    shop.say("the bank sandbox is down on Sundays")
    shop.say("Never push to main.")
    shop.json("dream")
    (shop.sessions / "s1.jsonl").unlink()
    assert signals(shop) == ["the bank sandbox is down on Sundays"]
