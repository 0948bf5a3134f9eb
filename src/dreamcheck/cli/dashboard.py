"""The dashboard of one dream, drawn from its record alone."""

from dreamcheck.audit.shrink import PRESSURES
from dreamcheck.cli.fleet import show_costs
from dreamcheck.cli.terminal import Part, Screen, gauge
from dreamcheck.dream.record import Record, RecordEntry
from dreamcheck.text import count, first_few, one_line

_ACTIONS = {
    "added": ("+", "green"),
    "corrected": ("~", "yellow"),
    "deleted": ("-", "red"),
    "reconciled": ("=", "cyan"),
    "skipped": ("·", "dim"),
}
_SCOPES = {"project-local": "<proj>", "stack-general": "<stack>", "user-global": "<global>"}
_MAX_LISTED, _MAX_NAMED, _REASON_CHARS = 7, 40, 240


def _joined(*parts: object) -> str:
    """Joins the parts that are neither empty nor zero."""
    return " · ".join(str(part) for part in parts if part)


def _delta(before: int, after: int, unit: str = "") -> str:
    return f"  {after - before:+}{unit}" if after != before else ""


def _show_banner(screen: Screen, record: Record) -> None:
    width = min(screen.width, 64)
    title = "✦ DREAM · dreamcheck"
    outcome = "DRY RUN" if record.dry_run else record.outcome
    if record.proposed and not record.dry_run:
        outcome += f" · {len(record.proposed)} to review"
    screen.line(("━" * width, "dim"))
    screen.line((title, "bold magenta"), (outcome.rjust(width - len(title) - 4), "bold"), indent=2)
    session = record.session and f"session {record.session[:8]}"
    screen.line(_joined(record.project, session, record.cycle_id and f"dream {record.cycle_id}"), indent=2)
    screen.line(("━" * width, "dim"))
    screen.line()


def _show_summary(screen: Screen, record: Record) -> None:
    scope, checks, rigor = record.scope, record.verification, record.rigor
    commits, candidates = count(scope.git_commits, "commit"), count(scope.session_candidates, "candidate")
    git_range = scope.git_range and f"git {scope.git_range}"
    screen.row("SCOPE", _joined(git_range, commits, candidates, count(scope.memories_reviewed, "earlier fact")))
    if scope.signals or scope.signals_waiting:
        waiting = scope.signals_waiting and f"{scope.signals_waiting} waiting for a model"
        withheld = scope.secrets_withheld and f"{count(scope.secrets_withheld, 'secret')} withheld"
        screen.row("SIGNALS", _joined(f"{scope.signals} new from sessions", waiting, withheld))
    others = f" · ~ {checks.corrected} corrected · ⚠ {checks.unverifiable} unverifiable"
    method = "" if checks.method == "inline" else f"   by {checks.method}"
    screen.row("VERIFIED", (f"✓ {checks.confirmed} confirmed", "green"), others, (method, "dim"))
    if checks.claims_tested:
        claims = count(checks.claims_tested, "claim")
        screen.row("", f"{claims} in notes tested against the repo, {checks.claims_false} false")
    suggested = record.suggested_rigor()
    screen.row("RIGOR", _joined(suggested, rigor.phase, f"magnitude {record.magnitude} ({commits} + {candidates})"))
    if rigor.applied and rigor.applied != suggested:
        screen.row("", _joined(f"applied {rigor.applied}", rigor.override_reason))
    if rigor.prune_pressure:
        cause = PRESSURES.get(rigor.prune_reason, rigor.prune_reason or "under pressure")
        if rigor.kept_all:
            screen.row("PRUNE", cause, "; you chose to keep them all")
        else:
            screen.row("PRUNE", ("⚠ ", "yellow"), cause)
    if record.distill.verdict:
        screen.row("DISTILL", one_line(record.distill.verdict, 300))


def _show_entry(screen: Screen, entry: RecordEntry) -> None:
    sign, style = _ACTIONS.get(entry.action, ("?", ""))
    screen.line((f"{sign} {entry.action:<11}", style), one_line(entry.name, 100), indent=4, hang=13)
    place = "/".join(part for part in (entry.tier, entry.store) if part not in ("", "-"))
    citation = entry.citation and f"[{entry.citation[:7] if len(entry.citation) > 20 else entry.citation}]"
    scope = _SCOPES.get(entry.scope, entry.scope)
    screen.line((_joined(place, scope, one_line(entry.reason, _REASON_CHARS), citation), "dim"), indent=8)


def _show_decisions(screen: Screen, record: Record) -> None:
    skipped = [entry for entry in record.entries if entry.action == "skipped"]
    if record.entries:
        screen.heading("CHANGES")
        changed = [entry for entry in record.entries if entry.action != "skipped"]
        for entry in changed[:_MAX_LISTED]:
            _show_entry(screen, entry)
        for action in _ACTIONS:
            if names := [one_line(entry.name, 60) for entry in changed[_MAX_LISTED:] if entry.action == action]:
                screen.line((f"also {action}: ", "dim"), first_few(names, _MAX_NAMED), indent=4, hang=4)
        for entry in skipped[:_MAX_LISTED]:
            _show_entry(screen, entry)
        if len(skipped) > _MAX_LISTED:
            screen.line((f"and {len(skipped) - _MAX_LISTED} more skipped, all in the record", "dim"), indent=4)
    if record.pending:
        advice = "nothing was queued or changed" if record.dry_run else "dreamcheck review"
        screen.heading("WOULD PROPOSE" if record.dry_run else "FOR REVIEW", advice)
        listed = record.proposed[:_MAX_LISTED]
        for proposal in listed:
            safe = ("  safe" if proposal.safe else "", "green")
            screen.line((f"? {proposal.id}   ", "cyan"), proposal.name, safe, indent=4, hang=13)
            screen.line((one_line(proposal.reason, _REASON_CHARS), "dim"), indent=8)
        rest = record.pending - len(listed)
        if rest > 0:
            screen.line(f"and {rest} more" if listed else f"{count(rest, 'proposal')} from earlier dreams", indent=4)
    if record.uncovered:
        signals = count(record.uncovered_total, "signal")
        screen.heading("NOT COVERED", f"{signals} read and not kept; the most promising")
        commits = [item for item in record.uncovered if item.source == "commit"]
        for item in commits[:3] + [item for item in record.uncovered if item not in commits][:3]:
            screen.line((f"{item.source:<7}{item.citation[:7]}  ", "dim"), one_line(item.text, 56), indent=4, hang=16)


def _show_budget(screen: Screen, record: Record) -> None:
    def row(label: str, *parts: Part) -> None:
        screen.line(label.ljust(18), *parts, indent=4, hang=18)

    budget = record.budget
    own, user, index, facts = budget.claude_md, budget.global_claude_md, budget.index, budget.recall_facts
    screen.heading("ALWAYS-LOADED", "paid every session")
    if own.after_tokens or own.before_tokens:
        row("project files", *gauge(own.after_tokens, own.budget_tokens), _delta(own.before, own.after, " ln"))
    if user.present:
        warning = (" ⚠ over budget" if user.over else "", "yellow")
        row("global CLAUDE.md", f"≈{user.tokens:,}".ljust(15), "read-only · every project", warning)
    growth = _delta(index.before_lines, index.after_lines, " ln")
    row("auto-mem index", *gauge(index.after_tokens, index.budget_tokens), growth)
    if index.cut_lines:
        row("", (f"⚠ the client cuts {count(index.cut_lines, 'line')}", "red"))
    row("recall facts", str(facts.after), _delta(facts.before, facts.after))


def _show_fleet(screen: Screen, record: Record) -> None:
    shared, totals = record.cross_project, record.network.totals
    if shared.global_store_facts or shared.pulled or shared.promoted or shared.refreshed or shared.gc_removed:
        screen.heading("CROSS-PROJECT", f"global store: {count(shared.global_store_facts, 'fact')}")
        for verb, moved in (("↓ pulled    ", shared.pulled), ("↑ promoted  ", shared.promoted)):
            for item in moved[:_MAX_NAMED]:
                screen.line(verb, f"{_SCOPES.get(item.scope, item.scope)} {item.name}", indent=4)
        figures = {"refreshed": shared.refreshed, "held": shared.held, "orphans removed": shared.gc_removed}
        figures |= {"for every project": shared.universal, "by stack": shared.differential}
        figures["linked pair" if shared.edges == 1 else "linked pairs"] = shared.edges
        if any(figures.values()):
            screen.line(_joined(*(f"{number} {what}" for what, number in figures.items() if number)), indent=4)
    if totals.always_loaded_tokens or totals.recall_tokens:
        screen.heading("NETWORK")
        show_costs(screen, record.network, indent=4, limit=5)


def _show_health(screen: Screen, record: Record) -> None:
    health = record.health
    kinds = {"broken_index": len(health.broken), "dangling_link": len(health.dangling_links)} | health.findings
    problems = [f"{kind} ({number})" for kind, number in kinds.items() if number]
    screen.line()
    if problems or not health.index_pointers_ok:
        summary = _joined(*problems) or "some index links are broken"
        screen.row("HEALTH", ("⚠ ", "yellow"), summary, ("   dreamcheck check", "dim"))
    else:
        screen.row("HEALTH", ("✓ ", "green"), "all index links resolve")
    if health.left_waiting:
        names = first_few(health.left_waiting, _MAX_LISTED)
        screen.row("", ("⚠ ", "yellow"), f"undecided after two full checks: {names}")
    if health.weak_cues:
        screen.row("", count(health.weak_cues, "weak description"), ("   dreamcheck check --deep", "dim"))
    others = record.external
    if others.added or others.edited or others.removed:
        added = others.added and f"{len(others.added)} added"
        edited = others.edited and f"{len(others.edited)} edited"
        removed = others.removed and f"removed {first_few(others.removed, _MAX_LISTED)}"
        faulty = others.faulty and f"findings in {first_few(others.faulty, _MAX_LISTED)}"
        screen.row("BY OTHERS", _joined(added, edited, removed, faulty), ("   dreamcheck log --external", "dim"))
    if record.marker.timestamp:
        screen.row("READ TO", f"{(record.marker.commit or 'no commit')[:12]} @ {record.marker.timestamp[:16]}Z")


def show_dashboard(screen: Screen, record: Record) -> None:
    _show_banner(screen, record)
    _show_summary(screen, record)
    _show_decisions(screen, record)
    _show_budget(screen, record)
    _show_fleet(screen, record)
    _show_health(screen, record)
