"""A private `pgresidue serve`, on a Unix socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

import grpc

from pgresidue._endpoint import StrPath
from pgresidue._errors import Error

# The service stops when our end of its standard input closes, so it does not outlive a killed
# interpreter. After `exec`, $$ is the service.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill $$) 2>/dev/null & exec "$@" </dev/null 3<&-'


def _stop(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    process.terminate()
    try:
        process.communicate(timeout=60)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    shutil.rmtree(folder, ignore_errors=True)


class LocalService:
    """Listens from construction until `stop`, garbage collection or the end of this process."""

    def __init__(self, binary: StrPath | None, state_dir: StrPath | None) -> None:
        name = os.fspath(binary or os.environ.get("PGRESIDUE_BINARY") or "pgresidue")
        program = shutil.which(name)
        if program is None:
            raise FileNotFoundError(
                f"there is no program '{name}'; put pgresidue on PATH or set PGRESIDUE_BINARY"
            )
        folder = Path(tempfile.mkdtemp(prefix="pgresidue-"))
        self.address = f"unix:{folder}/socket"
        state = Path(state_dir or folder / "state").absolute()
        serve = [program, "serve", f"--listen={self.address}", f"--state-dir={state}", "--drain=0"]
        log = folder / "log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *serve],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _stop, process, folder, os.getpid())
        # No time limit: a checkout's launcher may have to build the program first.
        try:
            while b'"event":"started"' not in log.read_bytes():
                if process.poll() is not None:
                    output_end = log.read_text(errors="replace")[-2000:].strip()
                    raise Error(
                        grpc.StatusCode.UNAVAILABLE,
                        f"{program} serve exited with {process.returncode}: {output_end}",
                    )
                time.sleep(0.02)
        except BaseException:
            self.stop()
            raise
