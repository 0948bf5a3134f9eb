"""Serena: the memories that it keeps inside a repo."""

from dreamcheck.clients.base import Client


class Serena(Client):
    name = "serena"
    title = "Serena"
    private_notes = (".serena/memories/**/*.md",)
