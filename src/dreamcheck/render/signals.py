"""What was gathered."""

from dreamcheck.actions.extract import Extraction
from dreamcheck.render.screen import Screen, one_line


def extraction(screen: Screen, result: Extraction) -> None:
    if not result.signals:
        screen.line("Nothing new to gather.")
        return
    if result.candidates:
        screen.line(("CANDIDATES", "bold"), ("   · what rules would propose", "dim"))
        for candidate in result.candidates:
            screen.line((f"{candidate.type:<10}", "green"), candidate.text, indent=2, hang=10)
        screen.line()
    screen.line(("SIGNALS", "bold"), (f"   · the best {len(result.signals)} of {result.total_signals}", "dim"))
    for signal in result.signals:
        screen.line((f"{signal.source:<7}{signal.at[:10]:<12}", "dim"), one_line(signal.text, 240), indent=2, hang=19)
