"""The entry point. It imports only what the command needs, since the client waits for every hook."""

import atexit
import gc
import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if sys.platform == "win32":  # Or Windows would look for an editor, or what a script starts, in the project first.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    if arguments == ["mcp"]:
        from dreamcheck.mcp.server import serve

        serve()
        return
    # A run makes many small objects that live to its end, so collecting them is wasted time, even at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from dreamcheck.hooks import entry

        entry.run(arguments[1:])
    else:
        from dreamcheck.cli.main import run

        sys.exit(run(arguments))


if __name__ == "__main__":
    main()
