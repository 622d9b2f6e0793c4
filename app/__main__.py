"""The entry point. It imports nothing slow before it can catch Ctrl-C."""

import sys


def main() -> None:
    try:
        from moorage.cli.main import main as run_command

        run_command()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
