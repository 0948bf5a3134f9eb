"""The entry point."""

import gc
import sys


def main() -> None:
    # A run makes many small objects that live to its end, so collecting them is wasted time.
    gc.set_threshold(200_000)
    from dreamcheck.cli.boundary import run

    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
