"""Download a MovieLens data set: `scripts/run python scripts/download_data.py ml-1m`."""

import sys

from recsys.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "download")
    main()
