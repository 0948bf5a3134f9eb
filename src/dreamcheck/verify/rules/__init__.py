"""The registry of rules, and of every kind of finding.

To add a rule, write a module here with a `RULE` (see `base.Rule`; `commit.py` and `deadline.py` are small examples),
list it in `RULES`, and add a case under tests/verify/cases/<module>/.
"""

from dreamcheck.verify.rules import (
    absence,
    argument,
    choices,
    command,
    commit,
    count,
    deadline,
    dependency,
    evidence,
    installer,
    path,
    signature,
    store,
    symbol,
    url,
    value,
    version,
)
from dreamcheck.verify.rules.base import Kind

# Where two rules decide on the same words, the one that stands first here decides first.
_OF_CLAIMS = (symbol, path, argument, installer, command, value, signature, version, choices, dependency, count, commit)
RULES = tuple(module.RULE for module in (*_OF_CLAIMS, absence, evidence, store, url, deadline))

# These need more than the repo: `audit/` and a dream report them, from other notes, sessions or a model's answer.
AUDIT_KINDS = (
    Kind("stale_statement", "A model judged a statement false", "stale"),
    Kind("duplicate", "Another note says the same"),
    Kind("contradiction", "Another note says otherwise"),
    Kind("superseded", "A fact is marked as superseded"),
    Kind("dead_rule", "A rule is for files that do not exist"),
    Kind("undocumented", "No instruction file mentions something that one should"),
    Kind("unused", "No session reads a fact"),
    Kind("weak_cue", "An index line would not make a session open its fact"),
    Kind("lapsed_reason", "The reason for a fact no longer holds"),
)

KINDS = {kind.name: kind for kinds in (*(rule.kinds for rule in RULES), AUDIT_KINDS) for kind in kinds}
