"""`python3 -I nightly`: runs the job from wherever this folder is."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from nightly.main import main

sys.exit(main())
