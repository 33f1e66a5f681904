"""The `captionlab` command and the public Python functions. Everything behind them is imported on first use."""

import sys


def main() -> None:
    from webapp.cli import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
