"""Which texts count as secrets, and what is left around them."""

import secrets
import string

import pytest
from support.sandbox import made_up_password

from dreamcheck.redact import redact, scan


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
