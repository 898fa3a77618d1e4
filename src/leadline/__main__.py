"""Where the command starts."""

import gc

# Importing makes some 300,000 objects and no garbage. Searching them for cycles, again and again
# and once more at the exit, would take a fifth of a short command's time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from leadline.cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
