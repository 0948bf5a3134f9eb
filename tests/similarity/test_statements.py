"""Whether two statements are the same, opposite or neither."""

import pytest

from dreamcheck.similarity.statements import Relation, compare, parse_statement, resembles


def table(rows):
    return [tuple(row.split(" | ")) for row in rows.strip().splitlines()]


SAME = table("""
Never push to main. | Never push to main.
Never push to main. | never push to main
Never push to main! | Never push to main.
NEVER push to main. | Never push to main.
**Never** push to main. | Never push to main.
**Never push to main.** | Never push to main.
Never push to `main`. | Never push to main.
Never  push to   main. | Never push to main.
Don't push to main. | Do not push to main.
Don’t push to main. | Don't push to main.
Don't push to main. | Never push to main.
Keep replies short, please. | Keep replies short.
dont push to main | Don't push to main.
DO NOT push to main. | Do not push to main.
Please keep replies short. | Keep replies short.
Please, keep replies short. | keep replies short
Run the tests before a commit. | Run tests before a commit.
The cache is in Redis. | cache is in Redis
Retries stop after three tries. | Retries stop after 3 tries.
Three retries are enough. | 3 retries are enough.
Use pnpm rather than npm. | Use pnpm instead of npm.
Use `pnpm`, not `npm`. | Use pnpm, not npm.
Workers can't write to disk. | Workers cannot write to disk.
The queue isn't durable. | The queue is not durable.
CI doesn't run on forks. | CI does not run on forks.
You mustn't edit `dist/`. | You must not edit dist/.
Run `git clean -f` first. | run `git clean -f` first
Run ``make lint`` first. | Run `make lint` first.
Keep p95 < 200 ms. | Keep p95 < 200 ms
It's Dana's call. | It’s Dana’s call.
Cafe\u0301 orders close at 5. | Café orders close at 5.
提交之前运行测试。 | 提交之前运行测试
Запускай тесты перед коммитом. | запускай тесты перед коммитом
Immer zuerst testen. | immer zuerst testen
""")

# Each of these pairs can both hold, or code cannot prove that it cannot.
UNKNOWN = table("""
Use Redis for sessions and Postgres for the cache. | Use Postgres for sessions and Redis for the cache.
Staging mirrors production. | Production mirrors staging.
Alice reviews Bob's code. | Bob reviews Alice's code.
Copy data from staging. | Copy data to staging.
Copy from staging to production. | Copy to staging from production.
Copy from staging to production. | Never copy from production to staging.
Merge main into the branch. | Merge main from the branch.
Never push to main. | Push from main.
Releases need QA and legal. | Releases need QA or legal.
All checks must pass. | Any checks must pass.
Every test needs a fixture. | A test needs a fixture.
Reviewers must approve. | Reviewers can approve.
Reviewers should approve. | Reviewers must approve.
Run lint before tests. | Run lint after tests.
Run lint before tests. | Run tests before lint.
Build, then test. | Test, then build.
Only admins deploy. | Admins deploy.
Only admins deploy to staging. | Admins deploy only to staging.
The build always fails on ARM. | The build fails on ARM.
Always use sudo. | Use sudo.
We use deprecated APIs. | Use deprecated APIs.
Tests do not pass. | Tests never pass.
Also use npm. | Use npm.
The API is deprecated. | The API will be deprecated.
The API is deprecated. | The API was deprecated.
We use Jenkins. | We used Jenkins.
We use Jenkins. | We want Jenkins.
The job retries. | The job retried.
Delete the backup. | Delete the backups.
Use a lock. | Use the lock.
Never deploy. | Never deploy on Fridays.
Never push to main; open a PR instead. | Never push to main.
Never deploy without a backup. | Always deploy with a backup.
Deploy with a backup. | Deploy without a backup.
Not all tests run in CI. | All tests run in CI.
Do not always squash commits. | Squash commits.
No, push to main. | Push to main, no.
On Fridays, never deploy. | Deploy.
The docs do not use pnpm. | Use pnpm.
For the docs use pnpm, not npm. | Use npm.
Never use mocks, except in unit tests. | Use mocks.
Never run migrations. | Use migrations.
Stop containers. | Use containers.
Never delete the user. | Always delete the project.
Keep latency < 200 ms. | Keep latency > 200 ms.
Require Python >= 3.11. | Require Python <= 3.11.
The offset is +1. | The offset is -1.
Compare with `==`. | Compare with `===`.
Write it in C++. | Write it in C#.
Always use exceptions in C#. | Never use exceptions in C++.
Never commit `.env`. | Never commit `env`.
Never commit .env files. | Commit env files.
Search with grep -f. | Search with grep -F.
Always pass -f. | Never pass -F.
Delete with `git branch -d`. | Delete with `git branch -D`.
Import `Config`. | Import `config`.
`Make` builds it. | `make` builds it.
PATH is read first. | path is read first.
The User table is large. | The user table is large.
Run `git push` now. | Run `git push now`.
Run git add . | Run git add
Start with cd .. | Start with cd .
Ignore **/*.log files. | Ignore /*.log files.
Print "in the end". | Print "in end".
Print 'in the end'. | Print 'in end'.
Print “in the end”. | Print “in end”.
Split on 'a  b'. | Split on 'a b'.
Call user.save! | Call user.save
Call update_all! | Call update_all
Set the mode to ALWAYS in CI. | Set the mode to always in CI.
Run the most tests. | Run most tests.
The limit is 10 MB. | The limit is 10 Mb.
The timeout is 30 s. | The timeout is 30 ms.
The price is $5. | The price is €5.
Sample 5% of requests. | Sample 5 of requests.
The area is 4 m². | The area is 4 m2.
Worker 1 is slow. | Worker 2 is slow.
Map port 80 to 8080. | Map port 8080 to 80.
Never use port 3000. | Never use port 8080.
The tests pass. | The tests pass?
Ask me. | Ask the user.
My branch is protected. | Your branch is protected.
Deploy here. | Deploy there.
Keep replies short. | Keep responses brief.
Install with uv. | Manage dependencies with uv.
The frontend uses pnpm. | The backend uses uv.
The frontend uses pnpm. | The docs site uses npm.
Indent Go with tabs. | Indent Python with spaces.
Use pnpm for Node 18. | Use npm for Node 16.
Always use eslint for linting. | Always use prettier for formatting.
Docker is slow. | Podman is slow.
Docker is slow. | Always use docker.
Tests fail with npm. | Tests fail with pnpm.
You can use npm. | You can use pnpm.
Rebasing is forbidden. | Always rebase.
Never push to main. | CI deploys on push to main.
前端调用后端 | 后端调用前端
提交之前运行测试 | 提交之后运行测试
テストを実行する | テストを実行しない
Der Server ruft den Client. | Den Server ruft der Client.
Тесты перед коммитом. | Тесты после коммита.
""")

OPPOSITE = table("""
Indent with tabs | Indent with spaces
Use tabs for indentation | Indent with 4 spaces
Use pnpm, not npm | Install packages with npm
Use pnpm, not npm | Use npm, not pnpm
Use httpx instead of requests. | Use requests.
The frontend uses pnpm. | The frontend uses npm.
Use Docker. | Use Podman.
Reply in English. | Reply in German.
Always squash commits | Never squash commits
Don't push directly to main | Push to main
Never push to main; open a PR instead. | Push to main.
Stop using mocks. | Use mocks.
Always pass `-f`. | Never pass -f.
""")


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        *((*row, Relation.SAME) for row in SAME),
        *((*row, Relation.UNKNOWN) for row in UNKNOWN),
        *((*row, Relation.OPPOSITE) for row in OPPOSITE),
    ],
)
def test_the_relation_holds_in_both_directions(first, second, relation):
    assert (compare(first, second), compare(second, first)) == (relation, relation)


@pytest.mark.parametrize(("first", "second"), OPPOSITE)
def test_opposites_share_an_index_key_and_do_not_resemble(first, second):
    assert parse_statement(first).opposition_keys() & parse_statement(second).opposition_keys()
    assert not resembles(first, second)


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("Keep lines under 100 characters", "Keep lines under 120 characters", Relation.OPPOSITE),
        ("Keep lines under 100 characters", "Keep lines over 120 characters", Relation.UNKNOWN),
        ("Keep latency < 100 ms", "Keep latency > 20 ms", Relation.UNKNOWN),
        ("Never use port 3000.", "Never use port 8080.", Relation.UNKNOWN),
    ],
)
def test_rules_clash_if_one_number_is_all_that_differs(first, second, relation):
    assert (compare(first, second, as_rules=True), compare(first, second)) == (relation, Relation.UNKNOWN)


@pytest.mark.parametrize(
    ("first", "second"),
    table("""
We use pnpm, not npm. | Use pnpm instead of npm
Always use pnpm. | Use pnpm, not npm.
Never push to main. | Don't push directly to main
Keep replies short. | Please keep your answers concise
"""),
)
def test_a_paraphrase_resembles_but_is_not_proved(first, second):
    assert (resembles(first, second), resembles(second, first)) == (True, True)
    assert compare(first, second, as_rules=True) is Relation.UNKNOWN


@pytest.mark.parametrize(
    ("first", "second"),
    table("""
Use Redis for sessions and Postgres for the cache. | Use Postgres for sessions and Redis for the cache.
Staging mirrors production. | Production mirrors staging.
Copy the nightly database dump from staging. | Copy the nightly database dump to staging.
Run the slow lint job before the unit tests. | Run the slow lint job after the unit tests.
The nightly backup job is encrypted. | The nightly backup job is not encrypted.
Search the large log files with grep -f. | Search the large log files with grep -F.
Keep the p95 checkout latency < 200 ms. | Keep the p95 checkout latency > 200 ms.
前端调用后端 | 后端调用前端
"""),
)
def test_a_correction_does_not_resemble_what_it_corrects(first, second):
    assert (resembles(first, second), resembles(second, first)) == (False, False)
