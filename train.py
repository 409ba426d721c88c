"""`python train.py ...` is `signdet train ...`."""

import sys

from signdet.commands.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
