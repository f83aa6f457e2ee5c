"""Where the command starts. It imports nothing until Ctrl-C can no longer print a traceback."""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from sweep.environment import limit_thread_pools

    limit_thread_pools()  # before NumPy is imported
    from sweep import cli

    cli.main()


if __name__ == "__main__":
    main()
