"""The clients of which only the notes in a repo are read, such as Cline, Roo, Windsurf, Kiro and Serena."""

from dreamcheck.clients.base import Client


class Others(Client):
    name = "others"
    title = "Other clients"
    rule_patterns = (
        r"\.[\w-]+/(?:rules(?:-[\w-]+)?|steering|memory|memories)/.+\.mdc?",  # `.windsurf/rules/`, `.roo/rules-code/`
        r"\.(?:cline|windsurf|roo)rules|\.clinerules/.+\.md|\.junie/guidelines\.md",
        r"\.?memory[-_]bank/.+\.md",
    )
    private_notes = ("memory-bank/**/*.md", ".serena/memories/**/*.md")
    skill_folders = (".agent", ".cline", ".kilocode", ".kiro", ".roo", ".windsurf")
    procedure_folders = (*Client.procedure_folders, "skill", "command", "agent", "workflows")
