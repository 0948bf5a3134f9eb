"""The entry point. It imports only what the command needs, since the client waits for every hook."""

import gc
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["hook"]:
        from dreamcheck.hooks import entry

        entry.run()
    elif arguments == ["mcp"]:
        from dreamcheck.mcp import serve

        serve()
    else:
        # A run makes many small objects that live to its end, so collecting them is wasted time.
        gc.set_threshold(200_000)
        from dreamcheck.cli.main import run

        status = run(arguments)
        gc.freeze()
        sys.exit(status)


if __name__ == "__main__":
    main()
