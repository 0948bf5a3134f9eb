"""A sandbox that is an Obsidian vault."""

from support.sandbox import Sandbox, write

DOCKER = "Frequent tag: #docker"
SITE = "01 - Projects/Website Relaunch.md"


class VaultBox(Sandbox):
    def __init__(self, root):
        super().__init__(root)
        (root / ".obsidian").mkdir()
        self.folder = root / ".claude/memory"
        self.file = self.folder / "insights.md"
        self.site = self.folder / "project-website-relaunch.md"
        self._notes = 0

    def add(self, text="Nothing much.", times=1, folder="."):
        for _ in range(times):
            self._notes += 1
            write(self.root / folder / f"n{self._notes}.md", f"{text}\n\nNumber {self._notes}.\n")

    def write_project(self, status="active", body="The plan.", path=SITE):
        self.write({path: f"---\ntype: project\nstatus: {status}\n---\n{body}\n"})

    def distill(self):
        result = self.json("vault", "insights", "--distill")
        return tuple(result[key] for key in ("added", "reinforced", "decayed", "pruned"))

    def distill_unrelated_notes(self, rounds):
        for _ in range(rounds):
            self.add()
            self.distill()

    def confidences(self):
        return {insight["title"]: insight["confidence"] for insight in self.json("vault", "insights")["insights"]}

    def projects(self, *args, status=0):
        return self.json("vault", "projects", *args, status=status)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
