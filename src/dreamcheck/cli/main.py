"""The command groups. Each command imports its action only when it runs, to keep every start quick."""

import click

from dreamcheck import __version__
from dreamcheck.cli import (
    changes,
    consolidate,
    distill,
    dream,
    fleet,
    importing,
    look,
    options,
    recall,
    review,
    sessions,
    setup,
    vault,
)

SECTIONS: dict[str, list[click.Command]] = {
    "Look": [look.status, look.check, recall.recall, look.why, look.log, look.render, look.report],
    "Consolidate": [
        dream.dream,
        changes.extract,
        changes.remember,
        review.review,
        changes.undo,
        changes.forget,
        sessions.purge,
    ],
    "Patterns": [consolidate.consolidate, distill.distill, vault.vault],
    "Sessions": [sessions.sessions, sessions.brief],
    "Fleet": [fleet.pull, fleet.promote, fleet.demote, fleet.gc, fleet.tokens, fleet.network, fleet.snooze, fleet.sync],
    "Set up": [
        setup.demo,
        setup.install,
        setup.uninstall,
        setup.doctor,
        setup.config,
        importing.import_,
        setup.mcp,
        setup.hook,
    ],
}


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{command.name:<11}", command.get_short_help_str(64)) for command in commands])


@click.group(
    cls=_Sections,
    commands=[command for commands in SECTIONS.values() for command in commands],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@options.shared
@click.version_option(__version__, message="dreamcheck %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Memory for coding agents that is checked against the code. With no command, shows the status."""
    if context.invoked_subcommand is None:
        context.invoke(look.status)
