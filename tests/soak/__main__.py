import sys

from tests.soak.batches import main

if __name__ == "__main__":
    sys.exit(main())
