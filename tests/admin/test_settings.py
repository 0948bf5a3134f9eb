"""The `config` command."""

import pytest
from support.platforms import posix_only
from support.sandbox import made_up_password, write


def test_config_keeps_the_users_file(shop):
    shop.configure("# mine\n[budget]\nindex = 900\n")
    assert shop.run("dream", "begin").json["narrate"] is True
    assert shop.run("config", "dream.narrate", "false").out == "dream.narrate = false\n"
    assert shop.run("dream", "begin").json["narrate"] is False
    assert (shop.data / "config.toml").read_text().startswith("# mine\n[budget]\nindex = 900\n")
    for args, cause in (
        (["budget.indx"], "nearest is budget.index"),
        (["backend.name", "gpt"], "cannot be gpt"),
        (["budget.index", "x"], "cannot be x"),
    ):
        assert cause in shop.json("config", *args, status=2)["error"]["message"]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("budget.index", "0", "Expected `int` >= 1"),
        ("budget.index", "true", "Expected `int`, got `bool`"),
        ("backend.name", "gpt", "Invalid enum value 'gpt'"),
        ("backend.input_price", "cheap", "it takes a number"),
        ("history.skip", "[1]", 'it takes a list, such as ["a", "b"]'),
    ],
)
def test_a_bad_value_gets_its_cause_and_is_not_saved(shop, key, value, cause):
    assert shop.json("config", key, value, status=2)["error"]["message"] == f"{key} cannot be {value}: {cause}"
    assert not (shop.data / "config.toml").exists()


@posix_only("file modes")
def test_config_fixes_a_bad_value_and_keeps_the_files_form(shop):
    path = write(shop.data / "config.toml", "")
    path.write_bytes(b"\xef\xbb\xbf[budget]\r\nindex = -1\r\n")
    path.chmod(0o640)
    shop.json("config", "budget.index", "5")
    shop.json("config", "budget.claude_md", "6")
    assert path.read_bytes() == b"\xef\xbb\xbf[budget]\r\nindex = 5\r\nclaude_md = 6\r\n"
    assert path.stat().st_mode & 0o777 == 0o640
    assert "true or false" in shop.json("config", "dream.narrate", "off", status=2)["error"]["message"]
    for text in ("[budget", "budget = 1"):
        path.write_text(text)
        assert "config.toml" in shop.json("config", "budget.index", "5", status=2)["error"]["message"]


def test_config_and_the_doctor_show_no_secret(shop):
    password = made_up_password()
    key = f"sk-{'aB3' * 10}"
    assert key not in str(shop.json("config", "backend.api_key_env", key, status=2))
    for backend in (f'base_url = "http://me:{password}@127.0.0.1/v1"', f'api_key_env = "{key}"'):
        shop.configure(f'[backend]\nname = "openai"\nmodel = "m"\n{backend}')
        shown = shop.run("config").out + shop.run("doctor", "--json").out
        assert password not in shown
        assert key not in shown


@pytest.mark.parametrize("setting", ['own_remotes = ["URL"]', 'group_remotes = {acme = "URL"}'])
def test_config_shows_no_secret_in_a_list_or_table(shop, setting):
    password = made_up_password()
    shop.configure("[fleet]\n" + setting.replace("URL", f"https://me:{password}@git.example.org/memory.git"))
    shown = shop.run("config").out
    assert ("memory.git" in shown, password in shown) == (True, False)


def test_changing_the_backend_points_out_what_is_left_of_the_old_one(shop):
    shop.configure('[backend]\nname = "openai"\nmodel = "local"')
    assert "backend.model is still local" in shop.json("config", "backend.name", "claude")["notices"][0]


def test_config_does_not_import_the_other_admin_commands(shop):
    done = shop.spawn("config", prelude="import atexit, sys\natexit.register(lambda: print(*sys.modules))")
    modules = set(done.out.split())
    assert "dreamcheck.admin.settings" in modules
    assert not modules & {f"dreamcheck.admin.{name}" for name in ("demo", "doctor", "purge", "selftest", "shareable")}
