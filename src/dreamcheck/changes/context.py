"""What every step of the pipeline works on."""

from functools import cached_property

from dreamcheck.agents.project import Project
from dreamcheck.state.database import Database
from dreamcheck.verify.verifier import Verifier


class Context:
    def __init__(self, project: Project, db: Database) -> None:
        self.project = project
        self.db = db
        self.settings = project.settings
        self.notices = project.notices

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.project)
