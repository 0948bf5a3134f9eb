"""The entry point."""

import sys


def main() -> None:
    from dreamcheck.cli.boundary import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
