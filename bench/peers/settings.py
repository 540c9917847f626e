"""What fetchop_bench tells the Python peers."""

import os
from pathlib import Path

FOLDER = Path(os.environ["PEERS_FOLDER"])
DEVICE = os.environ["PEERS_DEVICE"]
