import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SOAK = Path(__file__).resolve().parents[2] / "benchmarks" / "transfer_soak.py"


def test_a_transfer_survives_kills_at_seeded_points():
    done = subprocess.run([sys.executable, SOAK, "--kills", "6", "--seed", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["intact"] == 6
