import sys

from signdet.commands.main import main

if __name__ == "__main__":
    sys.exit(main())
