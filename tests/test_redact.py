"""Which texts count as secrets, and what is left around them."""

import runpy
import secrets
import string
from pathlib import Path
from random import Random

import pytest
from support.sandbox import made_up_password

from dreamcheck.redact import redact, scan

_BENCHMARK = Path(__file__).parents[1] / "benchmarks/redaction"
_SCORE = runpy.run_path(str(_BENCHMARK / "score.py"))


def random(length, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(secrets.choice(alphabet) for _ in range(length - 1))


@pytest.mark.parametrize(
    "template",
    [
        "the password is {} for staging",
        "The password for the admin user is {}.",
        "I set the password to `{}` earlier",
        "log in with password {} please",
        "run mysql -u root -p{} shop",
        "try curl -u admin:{} https://example.org",
        "use sshpass -p {} ssh box",
        "machine example.org login dev password {} is in netrc",
        "it is redis://:{}@cache:6379 now",
        "origin https://dev:{}@example.org/shop.git (fetch)",
        "send Authorization: Bearer {} with it",
        "export ENCRYPTION_KEY={} first",
        "set DB_PASSWORD='{}' first",
        'config has {{"api_key": "{}"}} in it',
        "client_secret: {} in the yaml",
        "my api key is {} if needed",
        "the staging password is\n{} for now",
        "login admin, pw: {} there",
        "pass --token {} to it",
        "call it with ?access_token={}&page=2 too",
    ],
)
def test_the_value_goes_and_the_sentence_stays(template):
    value = made_up_password()
    before, after = template.format("\0").split("\0")
    result = redact(template.format(value))
    assert value not in result
    assert result.startswith(before)
    assert result.endswith(after)
    assert redact(result) == result


@pytest.mark.parametrize(
    "make",
    [
        lambda: "gh" + "p_" + random(36),
        lambda: "github_" + "pat_" + random(60),
        lambda: "sk-" + "ant-api03-" + random(60),
        lambda: "AK" + "IA" + random(16, string.ascii_uppercase),
        lambda: "AI" + "za" + random(35),
        lambda: "xox" + "b-" + random(30),
        lambda: "hf" + "_" + random(34),
        lambda: ".".join(["ey" + "J" + random(20), random(30), random(30)]),
        lambda: f"{random(6)}@example.org",
        lambda: " ".join(["4" + "111", *["1111"] * 3]),
    ],
)
def test_values_known_by_their_form(make):
    assert (
        redact(f"it is {make()} now").replace("token", "x").replace("email", "x").replace("card", "x")
        == "it is [REDACTED:x] now"
    )


def test_a_private_key_goes_and_later_lines_keep_their_numbers():
    label = "RSA PRIVATE" + " KEY"
    text = f"first\n-----BEGIN {label}-----\n{random(64)}\n-----END {label}-----\npassword={made_up_password()}"
    result, found = scan(text)
    assert result == "first\n[REDACTED:private-key]\n\n\npassword=[REDACTED:password]"
    assert [secret.line for secret in found] == [2, 5]


@pytest.mark.parametrize(
    "text",
    [
        "fixed in 3f786850e387550fdab836ed7e6dc881de23001b",
        "see src/main/java/AbstractSingletonProxyFactoryBeanDefinitionRegistrar.java",
        "the task-scheduler-configuration-for-background-workers file",
        'api_key=os.environ["K"]',
        "password: ${DB_PASSWORD}",
        "the password is required, and the token is expired",
        "- [Admin password reset](reset-2.md) — how to",
        "token: string",
        "max_tokens=4096",
        "git@example.org:team/shop.git",
        "docker run -p 8080:80 shop && mkdir -p out",
        "at 1798188745789000 ms",
        "install pkg@1.2.3",
        '"password": "パスワードを入力してください"',
        "数据库密码改好了;~~同步到 21/22~~",
        "~~rotate the password: v2.1~~",
        "pub token_cap: Option<i32>,",
        "sharedKey = HKDF-SHA256(ikm, salt)",
        "input_cost_per_token: Some(3e-6),",
        "DB_PASSWORD: ${{ secrets.DB }}\n    steps:\n      - uses: actions/checkout@v4",
        '"jsonwebtoken": "^9.0.2",',
        'errors: { password: "must not be blank" }',
        "Reset the password on Windows2019, or on Basalt42.",
        "Das Passwort ist abgelaufen.",
        "password: mandatory",
    ],
)
def test_what_only_looks_secret_is_untouched(text):
    assert redact(text) == text


def test_one_enormous_word_is_untouched():
    word = "secrettokenpassword" * 6000
    assert redact(word) == word


def test_a_value_that_is_no_secret_does_not_hide_the_next():
    secret = made_up_password()
    assert secret not in redact(f"[Password=REDACTED:password](password={secret}.md)")


@pytest.mark.parametrize("batch", sorted(_BENCHMARK.glob("*.txt")), ids=lambda path: path.stem)
def test_few_forms_are_kept_and_few_look_alikes_mangled(batch):
    for cases, are_secrets in zip(_SCORE["read_batch"](batch), (True, False), strict=True):
        failed = _SCORE["failures"](cases, are_secrets, redact)
        assert len(failed) <= 0.05 * len(cases) * _SCORE["ROUNDS"], dict(failed)


def test_the_first_batch_holds_no_form_that_always_fails():
    forms, look_alikes = _SCORE["read_batch"](_BENCHMARK / "1.txt")
    kept = [case for case, _ in _SCORE["failures"](forms, True, redact)]
    assert [case for case in kept if kept.count(case) > 3] == []
    assert _SCORE["failures"](look_alikes, False, redact) == []


def test_redacting_again_changes_nothing_and_lines_keep_their_numbers():
    chance = Random(1)
    cases = [case for path in sorted(_BENCHMARK.glob("*.txt")) for part in _SCORE["read_batch"](path) for case in part]
    for _ in range(1000):
        text = chance.choice([" ", "\n"]).join(_SCORE["fill"](case, chance)[0] for case in chance.choices(cases, k=3))
        once = redact(text)
        assert redact(once) == once
        assert once.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    ("template", "parts"),
    [
        ("Ann: what is the router's password?\nBo: {}", ["Maple", "Otter", "42"]),
        ("$ {}\nOops, that was my password.", ["M4ple", "_0tt3r"]),
        ('smtp.login("ann", "{}")', ["otter", "4271"]),
        ("db:\n  password: {}\n  pool: 5", ["maple", "otter"]),
        ('The passphrase for the disk is "{}".', ["maple ", "otter ", "violet ", "harbor"]),
        ("gpg --passphrase {0} -d a.gpg\nIt worked with {0}.", ["maple-", "otter-", "violet-", "harbor"]),
        ("The PIN for the card is {}.", ["427", "195"]),
    ],
)
def test_a_password_that_a_person_chose_goes(template, parts):
    assert redact(template.format("".join(parts))).replace("secret]", "password]") == template.format(
        "[REDACTED:password]"
    )


def test_a_very_long_value_goes_whole():
    assert redact(f"client-key-data: {random(5000)}==\nnext") == "client-key-data: [REDACTED:secret]\nnext"


def test_a_default_password_is_not_looked_for_elsewhere():
    assert redact("DB_PASSWORD=postgres for postgres") == "DB_PASSWORD=[REDACTED:password] for postgres"


def test_an_echo_goes_even_if_the_session_is_read_in_parts(shop):
    typed, printed = made_up_password(), made_up_password()
    shop.call("Bash", command=f"export DEPLOY_TOKEN={typed}; ./go", error=f"bad {typed}\nusing password={printed}")
    shop.row("assistant", [{"type": "text", "text": f"It printed {printed}."}])
    shop.json("extract")
    for attempt in ("second", "third"):
        shop.say(f"For the {attempt} time, try {typed} and {printed}.")
        shop.json("extract")
    assert "For the third time, try [REDACTED:secret] and [REDACTED:password]." in str(
        shop.sql("SELECT text FROM turns")
    )
    assert typed.encode() not in shop.stored_bytes()
    assert printed.encode() not in shop.stored_bytes()


def test_remember_says_what_it_left_out(shop):
    said = str(shop.run("remember", f"The wifi password is {made_up_password()} in the\u202e office"))
    assert 'withheld a secret (password) after "The wifi password is"' in said
    assert "left out control characters" in said


def test_a_repair_shows_which_secret_goes_and_waits_to_be_seen(shop):
    password = made_up_password()
    shop.fact("staging", f"Staging has password={password} and a default of DB_PASSWORD=postgres.")
    for command in (["fix", "--yes"], ["check", "--fix", "--yes"], ["dream", "--yes"]):
        shop.run(*command)
    assert password in (shop.memory / "staging.md").read_text()
    [id] = [proposal["id"] for proposal in shop.proposals() if proposal["kind"] == "secret"]
    shown = str(shop.run("review", "show", id))
    assert "password=[REDACTED:password Zq…, 17 characters]" in shown
    assert password not in shown


def test_a_sample_in_a_note_is_no_finding(shop):
    shop.fact("setup", f"Set API_KEY=sk-test-{random(20)}, and pay with {'4' + '1' * 15}.")
    assert shop.findings() == []


@pytest.mark.parametrize("quoted", ["MAX_TOKEN=[REDACTED:secret]", "define('DB_PASSWORD', '{}');"])
def test_a_quote_holds_whether_its_release_redacted_more_or_less(shop, quoted):
    password = made_up_password()
    shop.commit("Add settings", {"settings.txt": f"MAX_TOKEN=4096\ndefine('DB_PASSWORD', '{password}');\nDEBUG=1\n"})
    path = Path(shop.json("remember", "The limits are set once, because of cost.", "--cite", "settings.txt:3")["file"])
    path.write_text(path.read_text().replace("DEBUG=1", quoted.format(password)))
    assert "evidence_changed" not in str(shop.findings())
    shop.commit("Look them up", {"settings.txt": "MAX_TOKEN=$LIMIT\ndefine('DB_PASSWORD', env('DB'));\n"})
    assert "evidence_changed" in str(shop.findings())


def test_a_quoted_password_may_hold_a_space():
    value = " ".join("".join(Random(seed).choices(string.ascii_letters, k=6)) for seed in (1, 2))
    assert redact(f"export PGPASSWORD='{value}'") == "export PGPASSWORD='[REDACTED:password]'"


@pytest.mark.parametrize(
    "text",
    [
        "The password encoding is base64url",
        "The password column is varchar255",
        "Our password library is zxcvbn4 now",
        'password: "Sign in with GitHub"',
    ],
)
def test_what_is_said_about_passwords_stays(text):
    assert redact(text) == text
