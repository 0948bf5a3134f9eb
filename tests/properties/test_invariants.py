"""What holds for any sequence of commands, however it is stopped, and whoever else is writing."""

import json
import os
import random
import re
import secrets
import shutil
import sqlite3
import subprocess
import sys
import time
import warnings
from itertools import count

import pytest
from support.dreams import some_answer, statement_ids, submit
from support.effort import EFFORT
from support.hooks import fire, settle
from support.platforms import remove_tree
from support.sandbox import age, made_up_password, project, snapshot, write
from support.saved_forms import FORMS
from support.transcripts import TRANSCRIPTS, lay_out

from dreamcheck import errorlog, fs

RULES = ["Indent with tabs.", "Indent with spaces.", "Use pnpm, not npm.", "Use npm, not pnpm.", "Keep replies short."]


def stores(*boxes):
    """The notes of each store, the global ones and the repo's own. A dream's record may keep a folder alive."""
    folders = [boxes[0].config / "memory", boxes[0].config / "memory-groups", *(box.memory for box in boxes)]
    found = {(str(folder), name): file for folder in folders for name, file in snapshot(folder).items() if file}
    return found | {"repo": (boxes[0].root / "CLAUDE.md").read_bytes()}


def furnish(box):
    """A store with something for each kind of change to do."""
    box.configure("[budget]\nindex = 120\n")
    box.commit("Docs", {"CLAUDE.md": "Start in `src/app.py`.\n"})
    box.fact("app", "The café starts in `src/app.py`.")
    box.fact("retries", "Retries stop after three tries.")
    box.fact("tries", "Retries stop after 3 tries. See [[app]].")
    box.fact("orphan", "Invoices go out monthly.", indexed=False)
    box.append(box.index, "- [Gone](gone.md) - no file\n")
    for number in range(8):
        box.fact(f"f{number}", f"Thing {number} matters.", description=f"When billing step f{number} fails at night")
    box.move("src/app.py", "src/main.py")


def neglect(box):
    """Adds a case for each further repair of `fix`. Words such as `w1` stand only once, so that a loss shows."""
    box.commit("Mail", {"src/mail.py": "def mail_order(order):\n    return 1\n"}, days_ago=1)
    long = "and the totals are rounded once, after tax, " * 4
    age(box.fact("flow", f"Orders w1 pass through `src/mail.py` {long}and w2.\n\nSee [[Retries]] and [[w3]]."), 0.5)
    age(box.fact("mail", "Customers like w4.\n\nCall `mail_order()` for w5.\n\nIt is sent at w6."), 0.5)
    age(box.fact("session-2020-01-05", "Worked on w7."), 400)
    notes = "".join(f"- **Tile w1{number}**: {'some detail of it, ' * 4}and the end.\n" for number in range(5))
    box.append(box.index, f"- [Lost w8](lost.md) - on w9\n\n## Maps\n{notes}")
    box.commit("Drop mail", {"src/mail.py": None})


def dream_with_a_model(chance, box):
    packet = box.json("dream", "begin", *chance.choice([[], ["--terse"], ["--check"]]))
    for _ in range(2):
        for task in packet["tasks"]:
            packet = submit(box, task["id"], some_answer(chance, task))
    box.run("dream", "next")


def edit_on_another_machine(chance, other):
    """Edits or deletes one of the remote's facts."""
    other.git("fetch", "-q", "../remote.git", "+refs/heads/*:refs/remotes/all/*")
    if tip := other.git("for-each-ref", "--count=1", "--format=%(refname:lstrip=3)", "refs/remotes"):
        other.git("checkout", "-q", f"all/{tip}")
        path = chance.choice(sorted(other.root.rglob("*.md")))
        other.commit("Edit", {path: chance.choice([None, path.read_bytes() + b"\nAsk Dana first.\n"])})
        other.git("push", "-q", "../remote.git", f"HEAD:{tip}")


# These may propose a change, but have no consent to make one.
ASKING = [["fix"], ["check", "--fix"], ["dream"], ["dream", "finish"], ["consolidate", "scan"], ["promote"], ["gc"]]
SYNC = ["sync", "--project", "--own", "--remote", "../remote.git"]


def some_commands(chance, shop, web):
    """Yields each command once, in any order, with the project to run it in. Proposals are accepted in between."""
    anywhere = [
        ["remember", chance.choice(RULES)],
        ["remember", chance.choice(RULES), "--scope", "user-global"],
        ["forget", "NAME"],
        ["promote", "NAME", "--scope", "user-global"],
        ["demote", "NAME"],
        ["pull"],
        ["gc", "--apply"],
        ["dream", "--yes"],
        chance.choice(ASKING),
    ]
    in_shop = [
        ["remember", chance.choice(RULES), "--before-command", "make deploy", "--guard"],
        ["forget", chance.choice(["flow", "mail"])],
        ["fix", "--yes"],
        ["fix", "--yes", "--unsafe"],
        SYNC,
        SYNC,
    ]
    steps = [*((chance.choice([shop, shop, web]), c) for c in anywhere), *((shop, c) for c in in_shop)]
    for box, command in [(shop, ["fix"]), *chance.sample(steps, len(steps)), (web, ["pull"])]:
        box.say(chance.choice([*RULES, "Never push to main."]))
        yield box, [chance.choice(box.facts() or ["none"]) if word == "NAME" else word for word in command]
        if chance.random() < 0.4 and (waiting := box.proposals("--limit", 99)):
            yield box, ["review", "accept", chance.choice(waiting)["id"]]


def latest_change(box):
    return box.sql("SELECT max(seq) FROM changes WHERE status = 'done'")


def marked_words(files):
    """The words of `neglect` that are in these files, in any of the saved forms."""
    contents = (file[0].replace(b"\0", b"") for place, file in files.items() if file and place != "repo")
    return {word.decode() for content in contents for word in re.findall(rb"\bw\d+\b", content)}


def shown_before(box, command):
    """What the user has seen of the text that a command may remove."""
    if command[0] == "review":
        return box.json("review", "show", command[2]).get("diff", "")
    return str(box.findings()) if "--unsafe" in command else ""


@pytest.mark.parametrize("seed", range(2 * EFFORT))
def test_any_sequence_of_changes_loses_no_word_unseen_and_undoes_to_the_start(shop, home, seed):
    chance, web, other = random.Random(seed), project(home / "web"), project(home / "other")
    shop.git("init", "-q", "--bare", home / "remote.git")
    furnish(shop)
    neglect(shop)
    for path in sorted(shop.memory.iterdir()):
        status = path.stat()
        write(path, chance.choice(list(FORMS.values()))(path.read_text("utf-8").replace("—", "-")))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    if seed % 2:
        web.json("config", "fleet.group", "acme")
    shop.json("remember", "Greet w20 in French.", "--scope", "user-global")
    shop.json("consolidate", "scan")
    history = []
    for step, (box, command) in enumerate(some_commands(chance, shop, web)):
        before, latest = stores(shop, web), latest_change(shop)
        if step == 10 * (seed % 2):
            dream_with_a_model(chance, shop)
            shop.run("dream", "finish")
            assert stores(shop, web) == before
        if command == SYNC:
            edit_on_another_machine(chance, other)
        shown = shown_before(box, command)
        box.run(*command)
        after = stores(shop, web)
        if latest_change(shop) == latest or command in ASKING:
            assert after == before, command
        else:
            assert marked_words(before) - marked_words(after) <= set(re.findall(r"\w+", shown)), command
            history.append((box, command, before, latest))
    if seed % 2:
        assert marked_words(snapshot(web.memory)) == set(), "a fact has entered another group"
    assert len(history) >= 5
    for box, command, before, latest in reversed(history):
        while latest_change(shop) != latest:
            box.json("undo")
        assert stores(shop, web) == before, command


@pytest.fixture(params=["merge", "index_overflow", "promote", "pull"])
def command(request, shop, home):
    """A change of several files, ready to be made."""
    furnish(shop)
    if request.param == "pull":
        project(home / "web").json("remember", RULES[0], "--scope", "user-global")
        return ["pull"]
    if request.param == "promote":
        return ["promote", "retries", "--scope", "user-global"]
    shop.json(*(["consolidate", "scan"] if request.param == "merge" else ["dream"]))
    found = next(p for p in shop.proposals("--limit", 99) if p["kind"] == request.param)
    return ["review", "accept", found["id"], *(["--content", "Three retries."] if request.param == "merge" else [])]


def before_each_write(patch, nth, act, with_commits=False):
    """Calls `act` at the nth system call that writes a note. `with_commits` also counts the database's commits."""
    calls = count(1)

    def wrapped(function):
        def wrapper(*args, **options):
            if next(calls) == nth:
                act()
            return function(*args, **options)

        return wrapper

    def connect(*args, real=sqlite3.connect, **options):
        connection, commit = real(*args, **options), wrapped(lambda: None)
        connection.set_trace_callback(lambda sql: sql.upper().startswith(("BEGIN", "COMMIT")) and commit())
        return connection

    patch.setattr(os, "fsync", wrapped(os.fsync))
    patch.setattr(fs, "publish", wrapped(fs.publish))
    if with_commits:
        patch.setattr(sqlite3, "connect", connect)
    return calls


def killed(box, nth, *command, with_commits=False):
    """Whether the command got as far as its nth write, where it died."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            before_each_write(pytest.MonkeyPatch(), nth, lambda: os._exit(9), with_commits)
            os._exit(box.run(*command).status)
        finally:
            os._exit(3)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


def test_a_kill_at_any_write_of_any_change(shop, command):
    before = stores(shop)
    for nth in count(1):
        if not killed(shop, nth, *command):
            break
        assert "interrupted" in shop.json("status")["notices"][0]
        assert stores(shop) == before
    assert (nth > 6, stores(shop) != before) == (True, True)


def texts(folder):
    """The text of each file below a folder, without the times and ids that differ between two runs."""
    files = ((name, file[0]) for name, file in snapshot(folder).items() if file)
    return {name: re.sub(rb"\d{4}-\d\d-\d\dT[\d:.]+Z|guard: \w+", b"", content) for name, content in files}


def a_sitting(box, home):
    age(box.fact("app", "It starts in `src/app.py`."), 1)
    box.fact("orphan", "Invoices go out monthly.", indexed=False)
    box.append(box.index, "- [Gone](gone.md) - no file\n")
    box.move("src/app.py", "src/main.py")
    return ["fix", "--yes", "--unsafe"], lambda: texts(box.memory)


def a_guard(box, home):
    command = ["remember", "Ask me first.", "--name", "ask", "--before-command", "make deploy", "--guard"]
    return command, lambda: (texts(box.memory), "guard" in box.run("why", "ask").out, box.json("why", "ask")["guard"])


def a_sync(box, home):
    box.git("init", "-q", "--bare", home / "remote.git")
    box.fact("bank", "The bank allows three tries.")
    box.json(*SYNC)
    edit_on_another_machine(random.Random(0), project(home / "other"))
    box.fact("freeze", "Releases freeze on Fridays.")
    published = ["--git-dir", home / "remote.git", "log", "--all", "-1", "--format=%T"]
    return SYNC, lambda: (texts(box.memory), box.git(*published), box.proposals())


def an_answer(box, home):
    box.commit("Docs", {"CLAUDE.md": "The port is random.\n\nRetries never stop.\n"})
    [page] = box.json("dream", "begin", "--check")["tasks"]
    ruling = {"ids": [*statement_ids(page).values()], "verdict": "false", "reason": "it is fixed", "correction": ""}
    answer = {"statements": [ruling | {"proof": [{"path": "src/app.py", "quote": "PORT = 8080"}]}]}
    file = write(home / "answers.json", json.dumps({"answers": [{"task": page["id"], "answer": answer}]}))
    return ["dream", "submit", file], box.flagged


def a_first_dream(box, home):
    for session in "ab":
        box.call("Bash", command="make docs --fast", error="Exit code 2\nunrecognized option --fast", session=session)
        box.call("Bash", command="make docs FAST=1", session=session)
    box.say("Never push to main.")
    return ["dream", "begin"], lambda: [task["input"] for task in box.json("dream", "begin")["tasks"]]


def an_install(box, home):
    write(home / ".codex/config.toml", 'model = "x"\n')

    def installed_and_then_removed():
        installed = texts(home / ".codex")
        box.json("uninstall", "--yes")
        return installed, texts(home / ".codex")

    return ["install", "codex", "--yes"], installed_and_then_removed


@pytest.mark.parametrize("prepare", [a_sitting, a_guard, a_sync, an_answer, a_first_dream, an_install])
def test_a_command_that_is_killed_and_repeated_ends_as_if_it_had_run_once(shop, home, monkeypatch, prepare):
    """These commands take many steps, and each step that was done may stay."""
    command, result = prepare(shop, home)
    start = shutil.copytree(home, home.with_name("start"))
    with monkeypatch.context() as patch:
        writes = before_each_write(patch, 0, None, with_commits=True)
        assert shop.run(*command).status == 0
    expected, steps = result(), range(1, next(writes))
    for nth in random.Random(0).sample(steps, min(len(steps), EFFORT**2)):
        remove_tree(home)
        shutil.copytree(start, home)
        assert killed(shop, nth, *command, with_commits=True)
        shop.run(*command)
        assert result() == expected, f"after a kill at step {nth} of {len(steps)}"


def test_a_kill_at_any_write_of_the_recovery(shop):
    furnish(shop)
    before = stores(shop)
    for nth in count(1):
        assert killed(shop, 8, "forget", "retries")
        if not killed(shop, nth, "status"):
            break
        shop.json("status")
        assert stores(shop) == before
    assert nth > 6


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace an open file")
def test_a_line_appended_at_any_write_is_kept(shop, monkeypatch):
    shop.fact("port", "It is 8080.")
    for nth in range(1, 7):
        with monkeypatch.context() as patch:
            before_each_write(patch, nth, lambda: shop.append(shop.index, "Their line.\n"))
            shop.json("remember", f"Worker {nth} is slow.")
        assert shop.index.read_text("utf-8").count("Their line.\n") == nth
    assert (len(shop.facts()), shop.findings()) == (7, [])


def test_a_disk_that_fills_at_any_write_and_stays_full(shop, command, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    def fill():
        patch.setattr(os, "fsync", fail)

    before = stores(shop)
    for nth in count(1):
        with monkeypatch.context() as patch:
            before_each_write(patch, nth, fill)
            done = shop.run(*command)
        if stores(shop) != before:
            break
        assert (done.status, "the disk is full" in done.err) == (2, True)
    assert (done.status, nth > 1) == (0, True)
    shop.json("undo")
    assert stores(shop) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("room", [0, 70_000])
def test_a_database_that_cannot_grow(shop, room):
    furnish(shop)
    shop.json("dream")
    before = stores(shop)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    done = shop.spawn("forget", "retries", prelude=limit)
    if done.status:
        assert (done.status, "full" in done.err) == (2, True), done
        shop.json("status")
    else:
        shop.json("undo")
    assert stores(shop) == before
    assert shop.sql("PRAGMA integrity_check") == [("ok",)]


WORKER = """
import os, sys
from dreamcheck.cli.main import run
for n in range(5):
    kept, dropped, edited = (f"w{sys.argv[1]}{letter}{n}" for letter in "kde")
    for command in (
        ["remember", f"Host {kept} is slow.", "--name", kept],
        ["remember", f"Host {dropped} is slow.", "--name", dropped],
        ["forget", dropped],
        ["forget", edited],
        ["status"],
    ):
        assert run(command) == 0, command
        os.write(int(sys.argv[2]), b".")
"""


@pytest.mark.skipif(os.name == "nt", reason="hands a pipe to its workers")
def test_200_operations_from_eight_processes_and_an_outside_writer(shop):
    shop.configure("[budget]\nindex = 99999\n[cutoff]\nlines = 9999\nunits = 999999\n")
    for name in (f"w{worker}e{n}" for worker in range(8) for n in range(5)):
        shop.fact(name, f"Host {name} is old.")
    heard, told = os.pipe()
    options = {"cwd": shop.root, "stdout": subprocess.DEVNULL, "pass_fds": [told]}
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, str(n), str(told)], **options) for n in range(8)]
    os.close(told)
    theirs, chance = [], random.Random(0)
    with os.fdopen(heard, "rb", buffering=0) as finished:
        while finished.read(1):  # One operation has ended, so the next is about to write.
            time.sleep(chance.random() / 50)
            theirs.append(f"- Their line {len(theirs)}.")
            shop.append(shop.index, f"{theirs[-1]}\n")
    assert ([worker.wait() for worker in workers], len(theirs)) == ([0] * 8, 200)
    assert shop.facts() == [f"w{worker}k{n}" for worker in range(8) for n in range(5)]
    assert len(list((shop.memory / ".archive").iterdir())) == 80
    assert sorted(line for line in shop.index.read_text("utf-8").splitlines() if "Their" in line) == sorted(theirs)
    assert shop.findings() == []


def test_no_secret_reaches_any_file(shop, home):
    values = []

    def secret(template):
        values.append(made_up_password() if "{}" in template else "gh" + "p_" + secrets.token_hex(18))
        return template.replace("{}", values[-1]).replace("<>", values[-1])

    shop.git("remote", "add", "origin", secret("https://dev:{}@example.org/shop.git"))
    shop.git("checkout", "-q", "-b", secret("try/<>"))
    shop.commit(secret("Use redis://:{}@cache\n\nBecause it is faster."), {"env.sh": secret("DB_PASSWORD={}\n")})
    shop.commit(
        "Docs",
        {"CLAUDE.md": secret("Run `make gone` with `API_TOKEN={}`.\n"), "AGENTS.md": "The database has no login.\n"},
    )
    shop.say(secret("Always deploy with <> as the token."))
    shop.say(secret("We decided to use staging, because its password is {} now."), gitBranch=secret("<>"))
    shop.row("assistant", [{"type": "text", "text": secret("I will run curl -u a:{} next.")}])
    shop.call("Bash", command=secret("mysql -p{} shop"), error=secret("Exit code 1\nBearer {} refused"))
    shop.call("Bash", command=secret("mysql -p{} -h db shop"))
    shop.call("WebFetch", url=secret("https://example.org/?access_token={}"))
    for client, sample in TRANSCRIPTS.items():
        text = sample.read_text("utf-8").replace("never use make test here", secret("never log in with <> here"))
        lay_out(shop, client, text.replace("make check", secret("mysql -p{}")).encode())
    shop.git("init", "-q", "--bare", home / "remote.git")
    theirs = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    web, shown = project(home / "web"), []
    for box, *command in (
        (shop, "dream", "begin"),
        (shop, "dream", "--yes", "--rigor", "HEAVY", "--reason", secret("password={}")),
        (shop, "remember", "The login is set up first.", "--cite", "env.sh:1"),
        (shop, "remember", secret("Sign commits with the key <> always."), "--scope", "user-global", "--name", "sign"),
        (shop, "remember", "Sign commits.", "--scope", "user-global", "--name", "sign", "--cite", "env.sh:1"),
        (shop, "remember", "Sign commits.", "--scope", "user-global", "--name", "sign"),
        (shop, "remember", "Ship weekly.", "--description", secret("With <>"), "--journey", secret("<>")),
        (shop, "remember", "Test nightly.", "--name", secret("<>")),
        (shop, "remember", secret("Use sshpass -p {} on the box."), "--unverified"),
        (web, "pull"),
        (shop, "recall", secret("deploy <>")),
        (shop, "check"),
        (shop, "check", "--fix"),
        (shop, "check", "--suspects"),
        (shop, "fix"),
        (shop, "extract"),
        (shop, "remember", secret("Ask before using <> here."), "--before-command", "make deploy", "--guard"),
        (shop, "remember", "Mind the login.", "--before-command", secret("login --token <>")),
        (shop, *SYNC),
        (shop, "sessions", "show"),
        (shop, "brief"),
        (shop, "distill"),
        (shop, "network"),
        (shop, "forget", "sign"),
        (shop, "undo"),
        (shop, "doctor"),
        (shop, "check", "--write-baseline"),
    ):
        shown.append(box.run(*command))
    [page] = shop.json("dream", "begin", "--check", "AGENTS.md")["tasks"]
    ruling = {"verdict": "false", "reason": secret("it is <>"), "correction": secret("The key is <> now.")}
    ruling |= {"ids": [*statement_ids(page).values()], "proof": [{"path": "env.sh:1"}, {"no_text": secret("<>")}]}
    shown += [page, submit(shop, page["id"], {"statements": [ruling]}), shop.run("check")]
    (shop.data / "answers.json").unlink()
    shown.append(shop.git("--git-dir", home / "remote.git", "log", "-p", "--all"))
    # An edit of the note with a secret would put its earlier bytes in the journal, which is the one exception.
    for found in (found for found in shop.proposals() if "CLAUDE.md" not in str(found["files"])):
        shown.append(shop.run("review", "accept", found["id"], "--content", secret("The new key is <> now.")))
    fire(shop, "SessionStart")
    fire(shop, "UserPromptSubmit", prompt=secret("Deploy with <> please"))
    fire(shop, "PostToolUseFailure", tool_name="Bash", tool_input={"command": secret("x <>")}, error=secret("<>"))
    shown.append(fire(shop, "PreToolUse", tool_name="Bash", tool_input={"command": secret("make deploy T=<>")}))
    fire(shop, "SessionEnd")
    settle(shop)
    try:
        raise ValueError(secret("password={}"))
    except ValueError:
        assert errorlog.log_traceback()
    ours = {p: p.read_bytes() for p in home.rglob("*") if p.is_file() and theirs.get(p) != p.read_bytes()}
    assert {"state.db", "error.log", ".consolidation-log.jsonl", "sign.md"} <= {path.name for path in ours}
    places = {str(path.relative_to(home)): data + bytes(path) for path, data in ours.items()} | {
        "output": str(shown).encode()
    }
    ends = [value[-12:].encode() for value in values]  # An index keeps words in lower case, and in parts.
    assert [(n, place) for n, end in enumerate(ends) for place, data in places.items() if end in data] == []
